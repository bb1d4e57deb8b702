"""The quality of lists and recommendations, judged on what users do after a split in time."""

TEST_DAYS = 28
