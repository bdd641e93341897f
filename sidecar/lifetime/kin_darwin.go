package lifetime

// WakeWhenOrphaned has no counterpart on macOS.
func WakeWhenOrphaned() {}

// AdoptOrphans is not needed where launchd reaps them.
func AdoptOrphans() {}
