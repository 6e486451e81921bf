"""A host runs commands and dials ports: this machine, one reached by SSH, or one on EC2."""
