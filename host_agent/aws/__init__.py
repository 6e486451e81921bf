"""The descriptions of AWS's services, which the AWS gate and the laptop both read."""
