// Package cluster tests what a cluster of real processes promises: how it forms and starts, and what clients
// see when nodes die.
//
// The tests run side by side, but for those that allow no error under full load: other tests' load could cause one.
package cluster
