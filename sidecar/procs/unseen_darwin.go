package procs

import "syscall"

// What only /proc shows.

// BytesRead is not to be had on macOS.
func BytesRead(int) (uint64, error) { return 0, errUnseen }

// Peers cannot be asked for here.
func Peers(string) []string { return nil }

// Descriptors are not worth a run of lsof outside a snapshot.
func Descriptors(int) []File { return nil }

// WorkingDirectory is not known here.
func WorkingDirectory(int) string { return "" }

// UnixPaths are not known here.
func UnixPaths() map[string]string { return nil }

// TCPPeer is not known here.
func TCPPeer(int) string { return "" }

// DesertedAt finds nothing: macOS does not show a socket's peer.
func DesertedAt(int) string { return "" }

// ZombieStatus is known only to the parent.
func (ID) ZombieStatus() *syscall.WaitStatus { return nil }
