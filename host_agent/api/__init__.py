"""The control API's wire format and messages. Nearly every `sc` command imports it, so keep it light."""
