"""The task's contract, the chains that it runs on, and what devices sign for it."""
