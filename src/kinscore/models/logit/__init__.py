"""The penalised multinomial logit, on own features and any votes of neighbours, that several models rest on."""
