import java.util.HexFormat;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;

/** Takes a number of partitions and keys in hex, and prints where Kafka's producer sends each. */
class Partitions {
    public static void main(String[] arguments) {
        int partitions = Integer.parseInt(arguments[0]);
        for (int at = 1; at < arguments.length; at++) {
            byte[] key = HexFormat.of().parseHex(arguments[at]);
            System.out.println(BuiltInPartitioner.partitionForKey(key, partitions));
        }
    }
}
