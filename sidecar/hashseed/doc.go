// Package hashseed starts a Python that hashes every value as the controller does, and so orders every set alike.
//
// Python draws a secret as it starts, and has no way to be told one. So we trace its first system calls, and put the
// controller's secret where the kernel has just written a new one. Nothing relies on success: workers compare a hash
// with the controller's, and have their tasks forked if it differs.
package hashseed
