package pystack

import "errors"

// Read needs Linux.
func Read(int) (Sight, error) { return Sight{}, errors.ErrUnsupported }
