"""Rules as text that other systems run."""
