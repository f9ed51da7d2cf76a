"""The reducer: cuts a failing project down for as long as it fails in the same way."""
