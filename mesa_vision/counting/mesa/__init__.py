"""The MESA distance, and the cutting-plane learner that minimises it."""
