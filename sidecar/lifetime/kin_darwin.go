package lifetime

import "syscall"

// Dependent has no counterpart on macOS.
func Dependent() *syscall.SysProcAttr { return nil }

// WakeWhenOrphaned has no counterpart on macOS.
func WakeWhenOrphaned() {}

// AdoptOrphans is not needed where launchd reaps them.
func AdoptOrphans() {}
