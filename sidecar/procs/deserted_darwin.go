package procs

// DesertedAt finds nothing: macOS does not show a socket's peer.
func DesertedAt(int) string { return "" }
