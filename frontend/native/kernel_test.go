package native

import (
	"crypto/tls"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// Listeners wrap their sockets, to count them and to add TLS.
func TestTheKernelsBufferIsLimitedThroughWrappers(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	limitKernelUnsent(tls.Server(struct{ *net.TCPConn }{socket}, nil))
	raw, _ := socket.SyscallConn()
	var limit int
	_ = raw.Control(func(fd uintptr) { limit, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT) })
	if err != nil || limit != kernelUnsentBytes {
		t.Errorf("the limit is %d: %v", limit, err)
	}
}
