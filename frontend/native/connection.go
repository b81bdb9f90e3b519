package native

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"time"

	"flotilla/api/bytepool"
	"flotilla/cql/cqlerr"
	"flotilla/frontend/engine"
)

// connection is one client's socket. Only out, expected and close are for other goroutines than its reader.
type connection struct {
	server   *Server
	socket   net.Conn
	session  *engine.Session
	out      outbox
	expected expectation

	lifetime context.Context
	stop     context.CancelFunc

	buffered *bufio.Reader
	// frames is buffered, or from version 5 the payloads of the segments in it.
	frames io.Reader
	// version is that of the first frame, and never changes afterwards.
	version version
	started bool
	// stranger is set while the client has yet to log in. Only then may session change.
	stranger bool
	// compression is set if frames are compressed one by one, as they are before version 5.
	compression *compression
	// header is here so that reading into it allocates nothing.
	header [headerBytes]byte
}

func newConnection(server *Server, socket net.Conn) *connection {
	client, _ := netip.ParseAddrPort(socket.RemoteAddr().String())
	c := &connection{
		server: server, socket: socket, session: server.engine.NewSession(client), stranger: server.engine.Gate().Required(),
		buffered: bufio.NewReaderSize(socket, readBufferBytes),
	}
	c.frames = c.buffered
	c.expected.note(maxExpectedBytes)
	limitKernelUnsent(socket)
	c.lifetime, c.stop = context.WithCancel(server.lifetime)
	c.out.init(socket, server.budget, c.close)
	return c
}

func (c *connection) close() {
	c.stop()
	c.out.close()
	_ = c.socket.Close()
}

func (c *connection) serve() {
	defer c.close()
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a CQL connection panicked", "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	if c.greet() {
		c.serveFrames()
		c.linger()
	}
}

func (c *connection) serveFrames() {
	for {
		h, err := c.readHeader()
		if err == nil {
			err = c.serveFrame(h)
		}
		if fault, ok := errors.AsType[*cqlerr.Error](err); ok {
			c.hangUp(h.stream, fault)
		}
		if err != nil {
			return
		}
	}
}

// readHeader returns a *cqlerr.Error when there is no telling where the next frame begins.
func (c *connection) readHeader() (header, error) {
	// The headers of versions 1 and 2 are a byte shorter, and their clients must get an answer too.
	n, err := io.ReadAtLeast(c.frames, c.header[:], headerBytes-1)
	if err == nil && n < headerBytes && version(c.header[0]) >= v3 {
		_, err = io.ReadFull(c.frames, c.header[n:])
	}
	if err != nil {
		return header{}, err
	}
	h := parseHeader(c.header[:])
	switch {
	case h.version&replyBit != 0:
		return h, cqlerr.Protocolf("The frame is marked as a response, and a server takes only requests")
	case h.version < v3 || h.version > v5:
		if h.version < v3 {
			h.stream >>= 8
		}
		// Drivers step down when they read these words.
		return h, cqlerr.Protocolf("Invalid or unsupported protocol version (%d); supported versions are (3/v3, 4/v4, 5/v5)", h.version)
	case c.version == 0:
		c.version = h.version
	case h.version != c.version:
		return h, cqlerr.Protocolf("Invalid message version: this connection speaks version %d, not %d", c.version, h.version)
	}
	if h.length < 0 {
		return h, cqlerr.Protocolf("A frame cannot have the length %d", h.length)
	}
	return h, nil
}

// serveFrame reads a frame's body and starts its request.
func (c *connection) serveFrame(h header) error {
	r := newRequest(c, h)
	compressed := h.flags&flagCompressed != 0 && c.compression != nil
	plainBytes := 0
	if compressed {
		prefix, err := c.buffered.Peek(min(int(h.length), compressedPrefixBytes))
		if err != nil {
			return err
		}
		plainBytes = c.compression.plainLength(prefix)
	}
	size := max(int(h.length), plainBytes)
	if c.stranger && size > smallRequestBytes {
		return cqlerr.Protocolf("Until the client has logged in, a message may have at most %d bytes", smallRequestBytes)
	}
	if size > maxRequestBytes {
		r.refuse(cqlerr.Invalidf("Request is too big: it has %d bytes, and the limit is %d. "+
			"Split the batch, or store the value in parts", size, maxRequestBytes))
		if _, err := io.CopyN(io.Discard, c.frames, int64(h.length)); err != nil {
			return err
		}
		return c.out.reserve(0)
	}
	shareBytes := int(h.length) + plainBytes + requestOverheadBytes
	if c.stranger {
		shareBytes = 0 // or logins that wait their turn could take the whole budget
	}
	if err := c.readBody(r, shareBytes); err != nil {
		r.release()
		return err
	}
	var err error
	if compressed {
		r.body, err = c.compression.decompress(r.body, plainBytes)
	} else if h.flags&flagCompressed != 0 && h.version < v5 {
		err = cqlerr.Protocolf("The frame is compressed, but STARTUP chose no compression")
	}
	if err == nil {
		err = r.decode(h, r.body, &r.call.Options)
	}
	if err == nil {
		err = c.dispatch(r)
	}
	if err != nil {
		r.refuse(err)
	}
	return nil
}

// readBody waits for the request's share of the budgets. A small request takes it once it has arrived, and a
// large one must keep arriving: either way a client that stops halfway keeps nobody else waiting for long.
func (c *connection) readBody(r *request, shareBytes int) error {
	if !isLarge(shareBytes) {
		r.body = resize(r.body, int(r.header.length))
		if _, err := io.ReadFull(c.frames, r.body); err != nil {
			return err
		}
		return c.takeShare(r, shareBytes)
	}
	if err := c.takeShare(r, shareBytes); err != nil {
		return err
	}
	r.largeBody = bytepool.Get(int(r.header.length))
	r.body = (*r.largeBody)[:r.header.length]
	deadline := time.Now().Add(arrivalGrace)
	for part := range slices.Chunk(r.body, arrivalBytesPerSecond) {
		deadline = deadline.Add(time.Second)
		_ = c.socket.SetReadDeadline(deadline)
		if _, err := io.ReadFull(c.frames, part); err != nil {
			return err
		}
	}
	return c.socket.SetReadDeadline(time.Time{})
}

func (c *connection) takeShare(r *request, shareBytes int) error {
	expectedBytes := 0
	if op := r.header.opcode; !c.stranger && (op == opExecute || op == opQuery) {
		expectedBytes = int(c.expected.bytes.Load())
	}
	shared, shareBytes := c.server.budget.forRequest(shareBytes, expectedBytes)
	if err := c.out.reserve(shareBytes); err != nil {
		return err
	}
	if !shared.TryAcquire(int64(shareBytes)) {
		if err := shared.Acquire(c.lifetime, int64(shareBytes)); err != nil {
			return err
		}
	}
	r.shared, r.shareBytes = shared, shareBytes
	return nil
}

// dispatch either sees to the request's reply, or returns the error to refuse it with.
func (c *connection) dispatch(r *request) error {
	if !c.started && r.header.opcode != opStartup && r.header.opcode != opOptions {
		return cqlerr.Protocolf("Unexpected message: a connection begins with STARTUP or OPTIONS")
	}
	if c.stranger && c.started && r.header.opcode != opAuthResponse && r.header.opcode != opOptions {
		return cqlerr.Protocolf("Unexpected message: this cluster requires a login, so AUTH_RESPONSE must come first")
	}
	if c.server.refusing.Load() {
		return errLeaving
	}
	switch r.header.opcode {
	case opExecute:
		c.session.Execute(&r.call, r.id)
	case opQuery:
		c.session.Query(&r.call, r.text)
	case opBatch:
		c.session.Batch(&r.call, &r.batch)
	case opPrepare:
		prepared, err := c.session.Prepare(r.text, r.call.Keyspace)
		if err != nil {
			return err
		}
		r.reply(opResult, func(dst []byte) []byte { return appendPrepared(dst, c.version, prepared) })
	case opOptions:
		r.reply(opSupported, appendSupported)
	case opStartup:
		return c.start(r)
	case opRegister:
		c.server.subscribe(c, r.events)
		r.reply(opReady, appendNothing)
	default:
		return c.login(r)
	}
	return nil
}

// hangUp tells the client why the connection ends. It then reads on for a moment, because closing a socket
// with unread bytes resets it, and the client could lose the message.
func (c *connection) hangUp(stream int16, fault *cqlerr.Error) {
	v := cmp.Or(c.version, v5)
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	c.out.send(0, 0, func(dst []byte) []byte { return appendError(beginReply(dst, v, 0, stream, opError), v, fault) })
	c.out.drain()
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.buffered)
	}
}
