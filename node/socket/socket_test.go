package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func pair(t *testing.T) (client, server net.Conn) {
	t.Helper()
	listener, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if client, err = Dial(t.Context(), listener.Addr().String()); err == nil {
		server, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func TestMoreThanTheKernelBuffersArrivesWholeAndThenEnds(t *testing.T) {
	client, server := pair(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		if count, err := client.Write(sent); err != nil || count != len(sent) {
			t.Errorf("wrote %d bytes: %v", count, err)
		}
		_ = client.(interface{ CloseWrite() error }).CloseWrite()
	}()
	if got, err := io.ReadAll(server); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes, or other ones: %v", len(got), len(sent), err)
	}
}

func TestWaitingEndsAtADeadlineOrOnClose(t *testing.T) {
	client, _ := pair(t)
	_ = client.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if count, err := client.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) || count < 0 || count == 64<<20 {
		t.Errorf("wrote %d bytes that nobody reads: %v", count, err)
	}
	_, err := client.Read(make([]byte, 1))
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Errorf("a late read gave %v", err)
	}
	_ = client.SetDeadline(time.Time{})
	go client.Close()
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read on a closing socket gave %v", err)
	}
}

func TestAResetIsAnErrorAndNotAnEnd(t *testing.T) {
	client, server := pair(t)
	_ = server.(interface{ SetLinger(int) error }).SetLinger(0)
	_ = server.Close()
	if count, err := client.Read(make([]byte, 1)); count != 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("read %d bytes: %v", count, err)
	}
}
