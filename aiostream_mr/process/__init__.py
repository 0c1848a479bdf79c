"""Running and stopping programs. All code that depends on the OS is here."""
