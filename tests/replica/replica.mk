# Replication to a local folder. TOOLS is a conda prefix that has Litestream.
.PHONY: test-replica
test-replica: all tools
	@$(WITH_TOOLS) $(PYTEST) tests/replica
