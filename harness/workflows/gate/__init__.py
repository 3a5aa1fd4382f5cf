"""`repro gate`: whether an upgrade breaks anything."""
