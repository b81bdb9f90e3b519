package rpc

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"

	"flotilla/api/client"
	pb "flotilla/api/flotillav1"
	"flotilla/api/vtcodec"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/frontend/cluster"
	"flotilla/frontend/cluster/clustertest"
	"flotilla/frontend/engine"
)

// rig is a server whose cluster has the table ks.t and no rows.
type rig struct {
	*clustertest.Cluster
	ready      atomic.Bool
	conn       *grpc.ClientConn
	queries    pb.QueryServiceClient
	partitions pb.PartitionServiceClient
}

// Leaders stands for a fault in a handler.
func (r *rig) Leaders() []cluster.Leader { panic("on purpose") }
func (r *rig) CaughtUp() bool            { return r.ready.Load() }
func (r *rig) Now() time.Time            { return time.Now() }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t testing.TB) *rig {
	r := &rig{Cluster: clustertest.New()}
	statements := engine.New(r, r, r)
	t.Cleanup(statements.Close)
	server, listener := NewServer(statements, r), must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r.conn = must(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(vtcodec.Codec{}))))
	t.Cleanup(func() { r.conn.Close() })
	r.queries, r.partitions = pb.NewQueryServiceClient(r.conn), pb.NewPartitionServiceClient(r.conn)
	for _, statement := range []string{
		"CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TABLE ks.t (k int, c int, v blob, PRIMARY KEY (k, c))",
	} {
		must(r.queries.Execute(t.Context(), &pb.ExecuteRequest{Cql: statement}))
	}
	return r
}

func insertOf(value *pb.Value) *pb.WriteRequest {
	return &pb.WriteRequest{
		Keyspace: "ks", Table: "t", Key: client.Columns{"k": client.Integer(1), "c": client.Integer(1)},
		Changes: client.Insert(&pb.Insert{Values: client.Columns{"v": value}}),
	}
}

func streamOf(write *pb.WriteRequest, id uint64) *pb.StreamRequest {
	return &pb.StreamRequest{Operations: []*pb.Operation{{Id: id, Request: &pb.Operation_Write{Write: write}}}}
}

func checkRefusal(t *testing.T, err error, code codes.Code, cause string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %.300v, want %v with %q", err, code, cause)
	}
}

func TestBadWritesAreRefusedAloneAndOnAStream(t *testing.T) {
	r := newRig(t)
	r.OnWrite = func(_ *partition.Write, done func(partition.Outcome, error)) {
		done(partition.Outcome{}, errors.New("a bad write reached the cluster"))
	}
	const k, c = "{key: 'k' value {integer: 1}}", "{key: 'c' value {integer: 1}}"
	const row = "keyspace: 'ks' table: 't' key " + k + " key " + c
	writes := map[string]*pb.WriteRequest{}
	for cause, text := range map[string]string{
		"from 1 to":          row,
		"insert, an update":  row + " changes {}",
		"set, add or remove": row + " changes {update {}}",
		"has no test":        row + " changes {delete {conditions {column: 'v'}}}",
		"not both":           row + " changes {delete {if_exists: true conditions {column: 'v' equals {}}}}",
		"needs a request_id": row + " changes {delete {}} not_after_micros: 1",
		"limit of 128":       row + " changes {delete {}} request_id: '" + strings.Repeat("x", 129) + "'",
		"consistency level":  row + " changes {delete {}} consistency: 99",
		"must be above":      row + " changes {delete {}} timestamp_micros: -9223372036854775808",
		"empty":              "table: 't' key " + k + " changes {delete {}}",
		"does not exist":     "keyspace: 'ks' table: 'T' key " + k + " changes {delete {}}",
		"partition key":      "keyspace: 'ks' table: 't' key " + c + " changes {insert {values " + k + "}}",
	} {
		writes[cause] = new(pb.WriteRequest)
		must(0, prototext.Unmarshal([]byte(text), writes[cause]))
	}
	deep := client.Null()
	for range maxNesting {
		deep = client.List(deep)
	}
	writes["nested"] = insertOf(deep)
	writes["more than 500000"] = insertOf(client.List(slices.Repeat([]*pb.Value{client.Null()}, maxInnerMessages)...))
	writes["UTF-8"] = insertOf(client.Text("\xff"))

	stream := must(r.partitions.Stream(t.Context()))
	for cause, write := range writes {
		_, err := r.partitions.Write(t.Context(), write)
		checkRefusal(t, err, codes.InvalidArgument, cause)
		must(0, stream.Send(streamOf(write, 7)))
		result := must(stream.Recv()).Results[0]
		if failure := result.GetError(); result.Id != 7 || failure.GetMessage() != status.Convert(err).Message() || failure.GetOutcomeUnknown() {
			t.Errorf("on a stream, %q gives %v", cause, result)
		}
	}
	_, err := r.partitions.Write(t.Context(), insertOf(client.Blob(make([]byte, maxMessageBytes))))
	checkRefusal(t, err, codes.ResourceExhausted, "larger than max")
	_, err = r.partitions.Read(t.Context(), &pb.ReadRequest{Keyspace: "ks", Table: "t"})
	checkRefusal(t, err, codes.InvalidArgument, "partition key")
	_, err = must(r.queries.StreamRows(t.Context(), &pb.StreamRowsRequest{Values: []*pb.Value{deep}})).Recv()
	checkRefusal(t, err, codes.InvalidArgument, "nested")
}

func TestBadQueriesAreRefused(t *testing.T) {
	r, one := newRig(t), client.Integer(1)
	const selection = "SELECT * FROM ks.t WHERE k = ?"
	for cause, request := range map[string]*pb.ExecuteRequest{
		"either cql":     {},
		"no session":     {Cql: "USE ks"},
		"has 1 markers":  {Cql: selection},
		"not both":       {Cql: selection, Values: []*pb.Value{one}, NamedValues: client.Columns{"k": one}},
		`marker "k"`:     {Cql: selection, NamedValues: client.Columns{"K": one}},
		"no such marker": {Cql: selection, NamedValues: client.Columns{"k": one, "c": one}},
		"value for k":    {Cql: selection, Values: []*pb.Value{client.Text("x")}},
	} {
		_, err := r.queries.Execute(t.Context(), request)
		checkRefusal(t, err, codes.InvalidArgument, cause)
	}
	_, err := r.queries.Execute(t.Context(), &pb.ExecuteRequest{StatementId: []byte{1}})
	checkRefusal(t, err, codes.NotFound, "prepare it again")
}

func TestAPanicEndsOnlyItsCall(t *testing.T) {
	r := newRig(t)
	_, err := r.partitions.Ring(t.Context(), &pb.RingRequest{})
	checkRefusal(t, err, codes.Internal, "on purpose")
	must(r.partitions.Write(t.Context(), insertOf(nil)))
}

func TestCodesTellNotAppliedFromUnknown(t *testing.T) {
	r := newRig(t)
	causes := make(chan error, 1)
	r.OnWrite = func(_ *partition.Write, done func(partition.Outcome, error)) { done(partition.Outcome{}, <-causes) }
	stream := must(r.partitions.Stream(t.Context()))
	for cause, want := range map[cqlerr.Code]*pb.Error{
		cqlerr.Unavailable:  {Code: uint32(codes.Aborted)},
		cqlerr.Overloaded:   {Code: uint32(codes.ResourceExhausted)},
		cqlerr.Unauthorized: {Code: uint32(codes.PermissionDenied)},
		cqlerr.WriteTimeout: {Code: uint32(codes.DeadlineExceeded), OutcomeUnknown: true},
		cqlerr.ServerError:  {Code: uint32(codes.Internal), OutcomeUnknown: true},
	} {
		causes <- cqlerr.New(cause, "why")
		_, err := r.partitions.Write(t.Context(), insertOf(nil))
		checkRefusal(t, err, codes.Code(want.Code), "why")
		causes <- cqlerr.New(cause, "why")
		must(0, stream.Send(streamOf(insertOf(nil), 0)))
		if got := must(stream.Recv()).Results[0].GetError(); got.Code != want.Code || got.OutcomeUnknown != want.OutcomeUnknown {
			t.Errorf("%v on a stream is %v, want %v", cause, got, want)
		}
	}
}

func TestAStreamWaitsAtItsLimitAndAnswersAllItWasSent(t *testing.T) {
	r := newRig(t)
	const operations, valueBytes = 40, 1 << 20
	held := make(chan func(partition.Outcome, error), operations)
	r.OnWrite = func(_ *partition.Write, done func(partition.Outcome, error)) { held <- done }
	stream := must(r.partitions.Stream(t.Context()))
	go func() {
		for id := range uint64(operations) {
			must(0, stream.Send(streamOf(insertOf(client.Blob(make([]byte, valueBytes))), id)))
		}
		must(0, stream.CloseSend())
	}()
	for id := range uint64(operations) {
		done := <-held
		if running := 1 + len(held); running*valueBytes > streamBytes {
			t.Fatalf("%d operations run at once", running)
		}
		done(partition.Outcome{}, nil)
		if result := must(stream.Recv()).Results[0]; result.Id != id || !result.GetWrite().GetApplied() {
			t.Fatalf("operation %d: %v", id, result)
		}
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}

func TestAFullNodeRefusesUnaryCalls(t *testing.T) {
	r := newRig(t)
	const fitting = 4
	held := make(chan func(partition.Outcome, error), fitting)
	r.OnWrite = func(_ *partition.Write, done func(partition.Outcome, error)) { held <- done }
	large := insertOf(client.Blob(make([]byte, runningBytes/fitting-1<<20)))
	for range fitting {
		go func() { _, _ = r.partitions.Write(t.Context(), large) }()
		defer (<-held)(partition.Outcome{}, nil)
	}
	_, err := r.partitions.Write(t.Context(), large)
	checkRefusal(t, err, codes.ResourceExhausted, "not applied")
}

func TestARequestIDIsOneRolesAndOneWrites(t *testing.T) {
	identify := func(role, id string, value *pb.Value) partition.Retry {
		o := newOperation()
		o.write = insertOf(value)
		o.write.RequestId = id
		o.script.change(o.write, o.write.Changes[0])
		return o.Identify(role)
	}
	record := client.Record(client.Columns{"a": client.Integer(1), "b": client.Null(), "c": client.Text("")})
	first := identify("ann", "1", record)
	for range 20 {
		if identify("ann", "1", record) != first {
			t.Fatal("two copies differ")
		}
	}
	if slices.Contains([]partition.Retry{
		identify("bob", "1", record), identify("ann1", "", record), identify("ann", "2", record), identify("ann", "1", nil),
	}, first) {
		t.Error("another role, id or write is taken for a copy")
	}
}

func TestHealthFollowsReadiness(t *testing.T) {
	r := newRig(t)
	health := healthpb.NewHealthClient(r.conn)
	if got := must(health.Check(t.Context(), &healthpb.HealthCheckRequest{})); got.Status != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("a node that is not ready is %v", got)
	}
	watch := must(health.Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "flotilla.v1.QueryService"}))
	must(watch.Recv())
	r.ready.Store(true)
	if got := must(watch.Recv()); got.Status != healthpb.HealthCheckResponse_SERVING {
		t.Errorf("a ready node is %v", got)
	}
}

// FuzzOperation checks that any bytes get a result, and never one that blames the node.
func FuzzOperation(f *testing.F) {
	r := newRig(f)
	write := insertOf(client.Blob([]byte{1}))
	write.RequestId = "id"
	write.Changes = append(write.Changes, client.Update(&pb.Update{
		Set: client.Columns{"v": client.Record(client.Columns{"x": client.Map()})}, Conditions: []*pb.Comparison{client.Equals("v", client.Null())},
	})...)
	f.Add(must(streamOf(write, 1).Operations[0].MarshalVT()))
	read := &pb.ReadRequest{Keyspace: "ks", Table: "t", Key: write.Key, Columns: []string{"v"}, Reverse: true, PageToken: []byte{1}}
	f.Add(must((&pb.Operation{Request: &pb.Operation_Read{Read: read}}).MarshalVT()))
	statements := engine.New(r, r, r)
	f.Fuzz(func(t *testing.T, data []byte) {
		var request pb.Operation
		if decode(data, &request) != nil || request.Request == nil {
			return
		}
		o, d := newOperation(), &door{engine: statements}
		defer o.release()
		if request.GetRead() != nil {
			o.startRead(d, d.session(t.Context()), request.GetRead())
		} else {
			o.startWrite(d.session(t.Context()), request.GetWrite())
		}
		if <-o.ended; o.answer.err != nil && cqlerr.From(o.answer.err).Code == cqlerr.ServerError {
			t.Fatal(o.answer.err)
		}
	})
}
