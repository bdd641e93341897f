// Package plugin is the contract between the sidecar and its clients.
package plugin

// Version must equal the shim's: the two ship in one wheel.
const Version = "0.1.0"
