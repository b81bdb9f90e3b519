package formation

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"flotilla/api/peerpb"
	"flotilla/node/peers"
	"flotilla/node/ring"
)

// A paused or cut-off node delays a start by this long.
const answerTimeout = time.Second

func (f *Formation) greeting() *peerpb.Greeting {
	identity := f.folder.Identity()
	greeting := proto.CloneOf(f.self)
	greeting.NodeId, greeting.ClusterId = identity.NodeId, identity.Genesis.GetClusterId()
	greeting.LayoutVersion = f.directory.Layout().GetVersion()
	return greeting
}

// Greet exchanges addresses with the nodes at the given names. The answer of one that is silent is nil.
func (f *Formation) Greet(ctx context.Context, names []string) []*peerpb.HelloResponse {
	answers := make([]*peerpb.HelloResponse, len(names))
	request := &peerpb.HelloRequest{Greeting: f.greeting()}
	var wg sync.WaitGroup
	for i, name := range names {
		wg.Go(func() {
			answers[i], _ = ask(ctx, f.directory, name, answerTimeout, peerpb.MembershipServiceClient.Hello, request)
			if newer := answers[i].GetNewer(); newer != nil && newer.ClusterId == request.Greeting.ClusterId {
				f.directory.SetLayout(newer)
			}
			f.directory.Learn(answers[i].GetGreeting())
		})
	}
	wg.Wait()
	return answers
}

// ask makes one call on a connection of its own, so that the name is resolved afresh.
func ask[Request, Response any](ctx context.Context, directory *peers.Directory, name string, timeout time.Duration,
	method func(peerpb.MembershipServiceClient, context.Context, *Request, ...grpc.CallOption) (*Response, error),
	request *Request,
) (*Response, error) {
	conn, err := directory.Connect(name)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return method(peerpb.NewMembershipServiceClient(conn), ctx, request)
}

// Hello answers a greeting. A node that was away learns who the members are now from this, and not from the
// metadata group, whose leader it may not know to be one.
func (f *Formation) Hello(_ context.Context, request *peerpb.HelloRequest) (*peerpb.HelloResponse, error) {
	f.directory.Learn(request.Greeting)
	response := &peerpb.HelloResponse{Greeting: f.greeting()}
	caller, layout, genesis := request.Greeting, f.directory.Layout(), f.folder.Identity().Genesis
	switch {
	case layout == nil:
	case caller.GetClusterId() == "" && genesis.Version == 0 && ring.Member(genesis, caller.GetNodeId()) != nil:
		response.Genesis = genesis
	case caller.GetClusterId() == layout.ClusterId && caller.LayoutVersion < layout.Version:
		response.Newer = &peerpb.Layout{ClusterId: layout.ClusterId, Version: layout.Version, Format: layout.Format, Members: layout.Members}
	case caller.GetClusterId() == layout.ClusterId && caller.LayoutVersion > layout.Version:
		f.betterInformed.Store(&caller.PeerAddress)
	}
	return response, nil
}

// Pledge promises this node, if it is empty, to the cluster being founded.
func (f *Formation) Pledge(_ context.Context, request *peerpb.PledgeRequest) (*peerpb.PledgeResponse, error) {
	return &peerpb.PledgeResponse{}, f.folder.UpdateIdentity(func(identity *peerpb.Identity) error {
		if identity.Genesis != nil {
			return status.Errorf(codes.FailedPrecondition, "this node is a member of cluster %s", identity.Genesis.ClusterId)
		}
		identity.PledgedClusterId = request.ClusterId
		return nil
	})
}

// GreetAll greets the nodes in the --join list, and then the other members.
func (f *Formation) GreetAll(ctx context.Context) []*peerpb.HelloResponse {
	names := slices.Clone(f.self.Join)
	for _, member := range f.directory.Layout().GetMembers() {
		if member.Id != f.folder.Identity().NodeId && !slices.Contains(names, member.Name) {
			names = append(names, member.Name)
		}
	}
	if address := f.betterInformed.Swap(nil); address != nil {
		names = append(names, *address)
	}
	return f.Greet(ctx, names)
}
