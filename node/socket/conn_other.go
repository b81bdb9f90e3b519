//go:build !linux

package socket

import "net"

// Only Linux promises that system calls can be made without its C library.
func adopt(plain net.Conn, err error) (net.Conn, error) { return plain, err }
