"""The advice from today: the evidence, the curve, the plans, and the rule that chooses one."""
