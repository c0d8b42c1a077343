"""Studies: many trainings on one data set, compared or searched."""
