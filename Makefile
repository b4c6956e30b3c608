PYTHON ?= python3

.PHONY: demo docs test test-lowest

demo docs test test-lowest:
	@$(PYTHON) tasks.py $@
