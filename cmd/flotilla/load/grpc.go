package load

import (
	"context"
	"time"

	"flotilla/api/client"
	pb "flotilla/api/flotillav1"
)

// rpcAccess is a way to Flotilla's gRPC API: the Go client's streams, or unary calls on its connections.
type rpcAccess struct {
	unary bool
	// unstamped leaves out the timestamp that the CQL driver sends, so that ranges must remember each request id.
	unstamped bool
}

var (
	streamed  = rpcAccess{}
	unary     = rpcAccess{unary: true}
	unstamped = rpcAccess{unstamped: true}
)

// UseGRPC makes the gRPC workloads call that API. Without it they run their CQL twins, as they do on Cassandra.
func (c *Client) UseGRPC(ctx context.Context, addresses []string) (err error) {
	c.rpc, err = client.Connect(ctx, addresses, c.login)
	return err
}

func (a rpcAccess) writeRow(w *worker, n int64) (_ bool, err error) {
	if w.rpc == nil {
		return writeRow(w, n)
	}
	ctx := context.Background()
	w.value = appendValue(w.value[:0], rowKey(n), w.random.Uint64())
	request := &pb.WriteRequest{
		Keyspace: w.keyspace, Table: writtenRows.name, Key: client.Columns{"k": client.Integer(rowKey(n))},
		Changes: client.Insert(&pb.Insert{Values: client.Columns{"v": client.Blob(w.value)}}),
	}
	if !a.unstamped {
		request.TimestampMicros = new(time.Now().UnixMicro())
	}
	if a.unary {
		_, err = pb.NewPartitionServiceClient(w.rpc.Leader(ctx, w.keyspace, request.Table, request.Key)).Write(ctx, request)
	} else {
		_, err = w.rpc.Write(ctx, request)
	}
	return true, err
}

func (a rpcAccess) readRow(w *worker, n int64) (_ bool, err error) {
	if w.rpc == nil {
		return readRow(w, n)
	}
	ctx, key := context.Background(), rowKey(w.anyKnownRow())
	request := &pb.ReadRequest{Keyspace: w.keyspace, Table: knownRows.name, Key: client.Columns{"k": client.Integer(key)}, Columns: []string{"v"}}
	var response *pb.ReadResponse
	if a.unary {
		response, err = pb.NewPartitionServiceClient(w.rpc.Leader(ctx, w.keyspace, request.Table, request.Key)).Read(ctx, request)
	} else {
		response, err = w.rpc.Read(ctx, request)
	}
	if err != nil {
		return true, err
	}
	if len(response.Rows) != 1 {
		return true, wrongAnswer("row %d is missing", key)
	}
	return true, w.checkValue(key, response.Rows[0].Values[0].GetBlob())
}
