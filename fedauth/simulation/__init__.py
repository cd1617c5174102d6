"""One simulated run: its people, attackers, engine, evaluation and report."""
