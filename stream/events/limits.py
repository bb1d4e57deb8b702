"""The limits on the records of the events topic, and the kinds of concept that are reserved."""

MAX_RECORD_BYTES = 1 << 20
MAX_CONCEPTS = 1000
MAX_NAME_LENGTH = 256
MAX_ITEM_LENGTH = 2048
MAX_TITLE_LENGTH = 300
MAX_WEIGHT = 1000
MAX_SECONDS_AHEAD = 300

ITEM_PREFIX = "item:"
MENTION_PREFIX = "mention:"

# Text for display is counted like a concept, under these reserved kinds, so that it is stored,
# expired and forgotten with the counts. Concepts are case-folded, so none can begin like this.
TITLE_PREFIX = "Title:"  # then the item, a line feed and its title, which has none
HANDLE_PREFIX = "Handle:"  # then the user's handle
