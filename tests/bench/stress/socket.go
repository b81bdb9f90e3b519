package stress

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"flotilla/api/pause"
)

// Version 4 of the native protocol, as far as a client needs it that no driver would be.
//
//	| version: 1 | flags: 1 | stream: 2 | opcode: 1 | length: 4 | body |
const (
	frameHeaderBytes            = 9
	opError, opStartup, opQuery = 0, 1, 7
	startupBody                 = "\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0"
	atQuorumWithNoFlags         = "\x00\x04\x00"
)

func frame(opcode byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{4, 0, 0, 1, opcode}, uint32(len(body))), body...)
}

func query(text string) []byte {
	return frame(opQuery, string(binary.BigEndian.AppendUint32(nil, uint32(len(text))))+text+atQuorumWithNoFlags)
}

type socket struct{ net.Conn }

// sockets are closed together.
type sockets struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newSockets(ctx context.Context) *sockets {
	all := new(sockets)
	all.ctx, all.cancel = context.WithCancel(ctx)
	return all
}

func (all *sockets) close() {
	all.cancel()
	all.running.Wait()
}

// dial returns started connections, spread over the nodes.
func (all *sockets) dial(count int, nodes []*node) ([]*socket, error) {
	const atOnce = 500
	dialled := make([]*socket, count)
	var dialling errgroup.Group
	dialling.SetLimit(atOnce)
	for i := range dialled {
		dialling.Go(func() error {
			conn, err := new(net.Dialer).DialContext(all.ctx, "tcp", net.JoinHostPort(nodes[i%len(nodes)].address, "9042"))
			if err != nil {
				return err
			}
			context.AfterFunc(all.ctx, func() { conn.Close() })
			dialled[i] = &socket{conn}
			return dialled[i].ask(frame(opStartup, startupBody))
		})
	}
	return dialled, dialling.Wait()
}

func (s *socket) ask(request []byte) error {
	var header [frameHeaderBytes]byte
	_, err := s.Write(request)
	if err == nil {
		_, err = io.ReadFull(s, header[:])
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, s, int64(binary.BigEndian.Uint32(header[5:])))
	}
	if err == nil && header[4] == opError {
		return errors.New("the request was refused")
	}
	return err
}

func (s *socket) askEverySecond(ctx context.Context, t *traffic) {
	request := query(`SELECT v FROM stress.rows WHERE k = 1`)
	for delay := rand.N(time.Second); pause.For(ctx, delay); delay = time.Second {
		began := time.Now()
		if err := s.ask(request); ctx.Err() == nil {
			t.record(time.Since(began), err)
		}
	}
}

// flood ends when either side closes the connection.
func (s *socket) flood() {
	// Requests that wait in a client's own kernel cost the server nothing. Here the two share a kernel, which slows
	// every connection once hundreds of send buffers have grown to megabytes.
	_ = s.Conn.(*net.TCPConn).SetWriteBuffer(32 << 10)
	requests := bytes.Repeat(query(`SELECT v FROM stress.large WHERE k = 0`), 1000)
	for err := error(nil); err == nil; {
		_, err = s.Write(requests)
	}
}
