package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Node is one `flotilla serve` process, through its restarts. Its fields may change while it is stopped.
type Node struct {
	Address, Dir, Binary string
	Flags, Env           []string

	t             testing.TB
	process       *os.Process
	ready, exited chan struct{}
	log           lockedBuffer
}

// Launch starts the process and does not wait for it.
func (n *Node) Launch() {
	n.t.Helper()
	cmd := exec.Command(n.Binary, append([]string{"serve", "--data", n.Dir, "--listen", n.Address, "--exit-with-stdin"}, n.Flags...)...)
	ready, exited := make(chan struct{}), make(chan struct{})
	cmd.Env = append(os.Environ(), n.Env...)
	cmd.Stdout, cmd.Stderr = firstWrite(sync.OnceFunc(func() { close(ready) })), &n.log
	_, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		n.t.Fatal(err)
	}
	n.process, n.ready, n.exited = cmd.Process, ready, exited
	go func() {
		_ = cmd.Wait() // the log has the cause
		close(exited)
	}()
}

// AwaitReady waits until the node has printed "ready".
func (n *Node) AwaitReady() {
	n.t.Helper()
	select {
	case <-n.ready:
	case <-n.exited:
		n.t.Fatalf("node %s stopped while starting", n.Address)
	case <-time.After(Patience):
		n.t.Fatalf("node %s is not ready after %v", n.Address, Patience)
	}
}

// Start starts the process and waits until it is ready.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.AwaitReady()
}

// Running reports whether the process has started and not ended.
func (n *Node) Running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.process != nil
	}
}

// Exited is closed when the latest process ends.
func (n *Node) Exited() <-chan struct{} { return n.exited }

// PID returns the id of the latest process.
func (n *Node) PID() int { return n.process.Pid }

// Signal sends a signal to the process, if it is running.
func (n *Node) Signal(signal syscall.Signal) {
	if n.Running() {
		_ = n.process.Signal(signal) // it may have ended just now
	}
}

// Kill ends the process as kill -9 does, and waits for it to go.
func (n *Node) Kill() {
	if n.Running() {
		n.Signal(syscall.SIGKILL)
		<-n.exited
	}
}

// Wipe kills the node and deletes its data folder.
func (n *Node) Wipe() {
	n.t.Helper()
	n.Kill()
	if err := os.RemoveAll(n.Dir); err != nil {
		n.t.Fatal(err)
	}
}

// AwaitExit waits until the latest process has ended.
func (n *Node) AwaitExit() {
	n.t.Helper()
	select {
	case <-n.exited:
	case <-time.After(Patience):
		n.t.Fatalf("node %s is still running after %v", n.Address, Patience)
	}
}

// Log returns what the node's processes have written to their standard error.
func (n *Node) Log() string { return n.log.String() }

// AwaitLog waits until Log has these words after its first skip bytes.
func (n *Node) AwaitLog(skip int, words string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		if !strings.Contains(n.Log()[skip:], words) {
			return fmt.Errorf("node %s has not logged %q", n.Address, words)
		}
		return nil
	})
}

func (n *Node) cleanUp() {
	n.Kill()
	log := n.Log()
	if strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
		n.t.Errorf("node %s crashed or raced", n.Address)
	}
	if n.t.Failed() {
		n.t.Logf("log of node %s:\n%s", n.Address, log[max(0, len(log)-16<<10):])
	}
}

type firstWrite func()

func (f firstWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
