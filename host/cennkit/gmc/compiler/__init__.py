"""From a template or Boolean function to a program that the chip runs reliably, or a refusal."""
