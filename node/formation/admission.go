package formation

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/peerpb"
	"flotilla/node/ring"
)

// An admission is one change to the metadata, which may have to outwait an election.
const admitTimeout = 10 * time.Second

// Admitter adds a member to this node's cluster, and returns the layout that has it.
type Admitter func(context.Context, *peerpb.Member) (*peerpb.Layout, error)

// memberOf describes the node that sent a greeting. listed is its entry in a --join list, or "".
// A host name outlives an address, so it is preferred.
func memberOf(greeting *peerpb.Greeting, listed string) *peerpb.Member {
	name := cmp.Or(greeting.Name, greeting.PeerAddress)
	if _, err := netip.ParseAddrPort(name); err == nil {
		name = cmp.Or(listed, name)
	}
	return &peerpb.Member{
		Id: greeting.NodeId, Name: name, CqlAddress: greeting.CqlAddress,
		Datacenter: greeting.Datacenter, Rack: greeting.Rack, Format: greeting.Format,
	}
}

// Self describes this node as it runs now.
func (f *Formation) Self() *peerpb.Member { return memberOf(f.greeting(), f.listed) }

// findSelf notes the entry of the --join list at which this node answered.
func (f *Formation) findSelf(answers []*peerpb.HelloResponse) {
	for i, name := range f.self.Join {
		if answers[i].GetGreeting().GetNodeId() == f.folder.Identity().NodeId {
			f.listed = name
		}
	}
}

// apply asks the member at a name to admit this node. It returns neither a layout nor an error if it should ask again.
func (f *Formation) apply(ctx context.Context, name string) (*peerpb.Layout, error) {
	request := &peerpb.AdmitRequest{Member: f.Self()}
	response, err := ask(ctx, f.directory, name, admitTimeout, peerpb.MembershipServiceClient.Admit, request)
	switch refusal := status.Convert(err); refusal.Code() {
	case codes.OK:
		f.logger.Info("admitted to the cluster", "by", name, "name", request.Member.Name,
			"replaces", ring.Member(response.Layout, request.Member.Id).GetReplaces())
		return f.accept(response.Layout)
	case codes.FailedPrecondition, codes.InvalidArgument:
		return nil, fmt.Errorf("%s does not admit this node: %s", name, refusal.Message())
	default:
		f.obstacle = fmt.Sprintf("%s cannot admit this node yet: %s", name, refusal.Message())
		return nil, nil
	}
}

// Admit answers a newcomer.
func (f *Formation) Admit(ctx context.Context, request *peerpb.AdmitRequest) (*peerpb.AdmitResponse, error) {
	if uuid.Validate(request.Member.GetId()) != nil || request.Member.Name == "" {
		return nil, status.Error(codes.InvalidArgument, "a member needs a UUID and a name")
	}
	layout, err := f.admit(ctx, request.Member)
	return &peerpb.AdmitResponse{Layout: layout}, err
}

// CheckStanding returns an error once this node has heard that it may no longer take part in its cluster.
func (f *Formation) CheckStanding() error {
	layout, id := f.directory.Layout(), f.folder.Identity().NodeId
	if self := ring.Member(layout, id); self == nil || self.State == ring.Expelled {
		return fmt.Errorf("this node (%s) was removed from its cluster, so the data in %s is out of date: "+
			"empty that folder to join as a new node", id, f.folder.Path())
	}
	return ring.CheckFormat(layout, f.self.Format)
}
