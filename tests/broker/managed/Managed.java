import java.net.HttpURLConnection;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Makes a broker behave as a managed one: it refuses some settings, and asks IAM about tokens. */
public class Managed implements CreateTopicPolicy, AuthenticateCallbackHandler {
    record Token(String value, long lifetimeMs, String principalName, Set<String> scope, Long startTimeMs)
            implements OAuthBearerToken {}

    public void validate(RequestMetadata request) {
        Map<String, String> configs = request.configs();
        if (configs.containsKey("max.compaction.lag.ms") || configs.containsKey("segment.ms"))
            throw new PolicyViolationException("Not on this plan");
        if (request.topic().startsWith("basic") && "compact".equals(configs.get("cleanup.policy")))
            throw new PolicyViolationException("No compaction on this plan");
    }

    public void handle(Callback[] callbacks) throws java.io.IOException {
        for (Callback callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback asked)) continue;
            URI iam = URI.create(System.getProperty("iam") + asked.tokenValue());
            long expiry = System.currentTimeMillis() + 900_000;
            if (((HttpURLConnection) iam.toURL().openConnection()).getResponseCode() == 200)
                asked.token(new Token(asked.tokenValue(), expiry, "iam", Set.of(), null));
            else asked.error("invalid_token", null, null);
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {}

    public void close() {}
}
