"""Networks, the policy file, the shipped policies, and finding a policy by name."""
