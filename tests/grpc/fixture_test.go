package grpc

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"

	pb "flotilla/api/flotillav1"
	"flotilla/tests/harness"
)

var check = harness.Check

// door is the generated clients of one node. Requests are in protobuf's text format, on the keyspace ks.
type door struct {
	*testing.T
	queries    pb.QueryServiceClient
	partitions pb.PartitionServiceClient
}

func start(t *testing.T, nodes int, tables ...string) (*harness.Cluster, []door) {
	cluster := harness.Start(t, harness.Options{Nodes: nodes})
	var doors []door
	for _, node := range cluster.Nodes {
		conn := harness.Dial(t, node.Address+":9043", grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
		doors = append(doors, door{t, pb.NewQueryServiceClient(conn), pb.NewPartitionServiceClient(conn)})
	}
	doors[0].cql("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}")
	for _, table := range tables {
		doors[0].cql("CREATE TABLE " + table)
	}
	return cluster, doors
}

func (d door) cql(statement string, values ...*pb.Value) string {
	d.Helper()
	response, err := d.queries.Execute(d.Context(), &pb.ExecuteRequest{Keyspace: "ks", Cql: statement, Values: values})
	check(d.T, err)
	return show(response.Rows)
}

func (d door) read(text string) (*pb.ReadResponse, error) {
	d.Helper()
	request := new(pb.ReadRequest)
	check(d.T, prototext.Unmarshal([]byte("keyspace: 'ks' "+text), request))
	return d.partitions.Read(d.Context(), request)
}

func (d door) write(text string) (*pb.WriteResponse, error) {
	d.Helper()
	request := new(pb.WriteRequest)
	check(d.T, prototext.Unmarshal([]byte("keyspace: 'ks' "+text), request))
	return d.partitions.Write(d.Context(), request)
}

// column is an entry of a map of values, in the text format.
func column(name string, value any) string {
	switch value := value.(type) {
	case int:
		return fmt.Sprintf("{key: %q value {integer: %d}}", name, value)
	case []string:
		return fmt.Sprintf("{key: %q value {list {values {text: '%s'}}}}", name, strings.Join(value, "'} values {text: '"))
	}
	return fmt.Sprintf("{key: %q value {text: %q}}", name, value)
}

// show prints rows as "1 a; 2 b".
func show(rows []*pb.Row) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, showValues(row.Values))
	}
	return strings.Join(lines, "; ")
}

func showValues(values []*pb.Value) string {
	var words []string
	for _, value := range values {
		switch kind := value.Kind.(type) {
		case nil:
			words = append(words, "null")
		case *pb.Value_Integer:
			words = append(words, fmt.Sprint(kind.Integer))
		case *pb.Value_Boolean:
			words = append(words, fmt.Sprint(kind.Boolean))
		case *pb.Value_List:
			words = append(words, "["+showValues(kind.List.Values)+"]")
		default:
			words = append(words, value.GetText())
		}
	}
	return strings.Join(words, " ")
}
