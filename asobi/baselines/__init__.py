"""The papers' hand-coded controllers."""
