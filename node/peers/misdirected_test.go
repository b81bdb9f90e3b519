package peers

import (
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/peerpb"
)

func TestAConnectionToTheWrongNodeIsReplaced(t *testing.T) {
	layout := &peerpb.Layout{ClusterId: "cluster", Members: []*peerpb.Member{{Id: "caller"}, {Id: "moved"}, {Id: "stranger"}}}
	serve := func(id string) (address string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		d, open := NewDirectory(id, nil), make(chan struct{})
		d.SetLayout(layout)
		close(open)
		server := d.NewServer(open)
		peerpb.RegisterPartitionServiceServer(server, peerpb.UnimplementedPartitionServiceServer{})
		peerpb.RegisterNodeServiceServer(server, peerpb.UnimplementedNodeServiceServer{})
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return listener.Addr().String()
	}
	layout.Members[1].Name = serve("stranger")
	greeting := &peerpb.Greeting{ClusterId: "cluster", NodeId: "moved", PeerAddress: serve("moved")}

	for kind, call := range map[string]func(grpc.ClientConnInterface) error{
		"unary": func(conn grpc.ClientConnInterface) error {
			_, err := peerpb.NewNodeServiceClient(conn).Load(t.Context(), new(peerpb.LoadRequest))
			return err
		},
		"stream": func(conn grpc.ClientConnInterface) error {
			stream, err := peerpb.NewPartitionServiceClient(conn).Exchange(t.Context())
			if err == nil {
				_, err = stream.Recv()
			}
			return err
		},
	} {
		d := NewDirectory("caller", nil)
		defer d.Close()
		d.SetLayout(layout)
		answer := func() codes.Code {
			conn, err := d.Conn("moved")
			if err != nil {
				t.Fatal(err)
			}
			return status.Code(call(conn))
		}
		if code := answer(); code != codes.PermissionDenied {
			t.Fatalf("the stranger answers a %s call with %v", kind, code)
		}
		d.Learn(greeting)
		// Only a call that the right node has admitted is found to be unimplemented.
		for began := time.Now(); answer() != codes.Unimplemented; time.Sleep(reconnectDelay / 5) {
			if time.Since(began) > 30*time.Second {
				t.Fatalf("%s calls still go to the stranger", kind)
			}
		}
	}
}
