package native

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

// Memory is bounded in these ways, and only ever a connection's reader waits:
//  1. A connection is not read while its requests and unsent replies exceed connectionBytes, nor while a
//     large write to it has yet to return: more replies would only queue behind that one.
//  2. A request starts only when the node's budget has room for it, in order of arrival. Its share is returned
//     when it ends, whether or not the client takes the reply.
//  3. A reply's size is not known beforehand. While the node's unsent replies exceed unsentBytes, clients that
//     have stopped reading are disconnected, and those that lag get Overloaded in place of large results.
//
// The order of arrival would let a crowd that asks for much keep everyone else waiting. So a connection whose recent
// results were large, or that has had none yet, counts a result of that size against a budget of its own.
const (
	// maxRequestBytes is Cassandra's default. It bounds every value too.
	maxRequestBytes = 16 << 20
	// maxResultBytes is the largest frame that drivers accept, less room for the metadata.
	maxResultBytes = 255 << 20
	maxConnections = 16384

	connectionBytes = 2 << 20
	// requestOverheadBytes stands for what a request occupies in the node beside its body.
	requestOverheadBytes = 1 << 10

	// Large requests have their own budget, as they take their share before their body has arrived.
	smallRequestBytes  = 4 << 10
	smallRequestsBytes = 8 << 20
	largeRequestsBytes = 64 << 20

	// A large request holds its share only while it keeps arriving: after a grace, at this rate or more.
	arrivalGrace          = 5 * time.Second
	arrivalBytesPerSecond = 64 << 10

	// A few hundred such requests keep a node busy, and others wait behind no more than that.
	costlyRequestsBytes = 16 << 20
	// Expecting more would let a few slow scans hold all of that budget.
	maxExpectedBytes = 32 << 10

	// The kernel would take megabytes of replies for each client that reads none, before a write blocked.
	kernelUnsentBytes = 16 << 10

	unsentBytes = 64 << 20
	stuckAfter  = 500 * time.Millisecond

	// readBufferBytes is most of what an idle connection costs, and holds dozens of ordinary requests.
	readBufferBytes = 8 << 10
)

// budget is what all connections of a node share.
type budget struct {
	small, costly, large *semaphore.Weighted
	unsent               atomic.Int64
	unsentLimit          int64
	shed                 func()
	shedding             atomic.Bool
}

func newBudget(shed func()) *budget {
	return &budget{
		small:       semaphore.NewWeighted(smallRequestsBytes),
		costly:      semaphore.NewWeighted(costlyRequestsBytes),
		large:       semaphore.NewWeighted(largeRequestsBytes),
		unsentLimit: unsentBytes,
		shed:        shed,
	}
}

// forRequest returns the budget that a request draws on, and its share with the result that it expects.
func (b *budget) forRequest(shareBytes, expectedBytes int) (*semaphore.Weighted, int) {
	switch {
	case isLarge(shareBytes):
		return b.large, shareBytes
	case expectedBytes > smallRequestBytes:
		return b.costly, shareBytes + expectedBytes
	}
	return b.small, shareBytes
}

// expectation guesses the size of a connection's next result. It rises at once, and falls within a few results.
type expectation struct{ bytes atomic.Int64 }

func (e *expectation) note(resultBytes int) {
	// An update that is lost in a race only delays the guess.
	if before := e.bytes.Load(); max(before, int64(resultBytes)) > smallRequestBytes {
		e.bytes.Store(min(max(before*3/4, int64(resultBytes)), maxExpectedBytes))
	}
}

func limitKernelUnsent(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	if plain, ok := socket.(syscall.Conn); ok {
		if raw, err := plain.SyscallConn(); err == nil {
			// Without it, stuck clients are only noticed later.
			_ = raw.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, kernelUnsentBytes)
			})
		}
	}
}

func isLarge(shareBytes int) bool { return shareBytes > smallRequestBytes+requestOverheadBytes }

func (b *budget) exhausted() bool { return b.unsent.Load() > b.unsentLimit }

func (b *budget) addUnsent(bytes int) {
	if b.unsent.Add(int64(bytes)) > b.unsentLimit && b.shedding.CompareAndSwap(false, true) {
		go func() {
			defer b.shedding.Store(false)
			for b.exhausted() {
				b.shed()
				time.Sleep(stuckAfter / 5)
			}
		}()
	}
}
