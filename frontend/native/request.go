package native

import (
	"bytes"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"flotilla/api/bytepool"
	"flotilla/cql/cqlerr"
	"flotilla/frontend/engine"
)

// request is one frame from the moment its header is read until its reply is in the outbox.
type request struct {
	connection *connection
	header     header
	body       []byte
	// largeBody is borrowed for a body that the request's own memory is not to grow for.
	largeBody *[]byte
	// shareBytes is what the request holds of the connection's budget, and of shared, which is the node's.
	shareBytes int
	shared     *semaphore.Weighted
	message
	call engine.Call
}

var requests sync.Pool

func newRequest(c *connection, h header) *request {
	r, ok := requests.Get().(*request)
	if !ok {
		r = &request{}
		r.call.Done = r.done
	}
	r.connection, r.header, r.call.Context = c, h, c.lifetime
	return r
}

// release gives back the request's share of the node's budget, and its memory.
func (r *request) release() {
	if r.shareBytes > 0 {
		r.shared.Release(int64(r.shareBytes))
	}
	switch {
	case !r.call.Reusable():
	case r.largeBody != nil:
		bytepool.Put(r.largeBody)
	case cap(r.body) <= smallRequestBytes:
		r.connection, r.shareBytes, r.message = nil, 0, message{}
		requests.Put(r)
	}
}

// reply ends the request with a frame whose body appendBody supplies.
func (r *request) reply(op opcode, appendBody func([]byte) []byte) {
	r.connection.out.send(r.shareBytes, 0, func(dst []byte) []byte {
		return appendBody(beginReply(dst, r.header.version, 0, r.header.stream, op))
	})
	r.release()
}

func (r *request) refuse(err error) {
	r.reply(opError, func(dst []byte) []byte { return appendError(dst, r.header.version, cqlerr.From(err)) })
}

// done ends a request that went to the engine.
func (r *request) done(result *engine.Result, err error) {
	rowBytes := 0
	if err == nil {
		r.connection.expected.note(len(result.Rows))
		if err = r.checkRoom(len(result.Rows)); err == nil {
			rowBytes = len(result.Rows)
		}
	}
	r.connection.out.send(r.shareBytes, rowBytes, func(dst []byte) []byte {
		if err != nil {
			return appendError(r.begin(dst, opError), r.header.version, cqlerr.From(err))
		}
		return r.appendResult(r.begin(dst, opResult), result)
	})
	r.release()
}

// checkRoom may refuse a large result. That hides no write, as one that was applied returns no more than a flag.
func (r *request) checkRoom(resultBytes int) error {
	if resultBytes > maxResultBytes {
		return cqlerr.Invalidf("The result has %d bytes, and a reply holds at most %d: ask for smaller pages",
			resultBytes, maxResultBytes)
	}
	if resultBytes > smallRequestBytes && r.connection.server.budget.exhausted() && r.connection.out.lagging() {
		return cqlerr.New(cqlerr.Overloaded, "This connection has too many replies waiting to be read: "+
			"ask for smaller pages, or fewer at a time")
	}
	return nil
}

// begin appends the reply's header, and the trace id and the warnings that come before its body.
func (r *request) begin(dst []byte, op opcode) []byte {
	var flags uint8
	if r.call.TraceID != uuid.Nil {
		flags |= flagTracing
	}
	if len(r.call.Warnings) > 0 && r.header.version >= v4 {
		flags |= flagWarnings
	}
	dst = beginReply(dst, r.header.version, flags, r.header.stream, op)
	if flags&flagTracing != 0 {
		dst = append(dst, r.call.TraceID[:]...)
	}
	if flags&flagWarnings != 0 {
		dst = appendStrings(dst, r.call.Warnings...)
	}
	return dst
}

func (r *request) appendResult(dst []byte, result *engine.Result) []byte {
	switch result.Kind {
	case engine.Rows:
		skip, newColumnsID := r.metadataNeeds()
		return appendRows(dst, r.header.version, result, skip, newColumnsID)
	case engine.KeyspaceSet:
		return appendString(appendInt(dst, resultKeyspace), result.Keyspace)
	case engine.SchemaChanged:
		return appendSchemaChange(appendInt(dst, resultSchemaChange), result.Change)
	default:
		return appendInt(dst, resultVoid)
	}
}

// metadataNeeds leaves out the columns only when the client asked for that and is sure to have the right ones.
func (r *request) metadataNeeds() (skip bool, newColumnsID []byte) {
	prepared := r.call.Prepared
	switch {
	case prepared == nil || len(prepared.Columns) == 0:
		return false, nil
	case r.header.version < v5:
		return r.skipMetadata && !prepared.Reshaped, nil
	case bytes.Equal(r.columnsID, prepared.ColumnsID):
		return r.skipMetadata, nil
	default:
		return false, prepared.ColumnsID
	}
}
