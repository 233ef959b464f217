# make backup: a backup and a restore with the nats CLI, as docs/storage.md describes them, and an input of 32 MiB.

.PHONY: backup

all: backup

backup: $(NATS)
	$(TEST) ./backup
