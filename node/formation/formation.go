// Package formation makes nodes with the same --join list into one cluster, whatever order they start in.
//
//  1. Only the first node on the list founds a cluster.
//  2. It does so only once every listed node has said that it is empty and has durably pledged itself.
//  3. A node accepts only the cluster that it last pledged itself to.
//
// So two wiped nodes never found a second cluster beside a survivor.
package formation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"flotilla/api/peerpb"
	"flotilla/node/folder"
	"flotilla/node/peers"
	"flotilla/node/ring"
)

const (
	firstPause    = 10 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	reportWaiting = 5 * time.Second
)

// Formation is one node's part in forming a cluster. It also answers the other nodes' greetings.
type Formation struct {
	peerpb.UnimplementedMembershipServiceServer
	self      *peerpb.Greeting
	folder    *folder.Folder
	directory *peers.Directory
	logger    *slog.Logger
}

// New returns the formation of the node that self describes, ids aside.
func New(self *peerpb.Greeting, folder *folder.Folder, directory *peers.Directory, logger *slog.Logger) *Formation {
	return &Formation{self: self, folder: folder, directory: directory, logger: logger}
}

// Join returns the layout with which this node's cluster was founded, waiting for the other nodes if the
// cluster is new.
func (f *Formation) Join(ctx context.Context) (*peerpb.Layout, error) {
	if genesis := f.folder.Identity().Genesis; genesis != nil {
		return genesis, f.checkFolder(ctx, genesis)
	}
	reported := time.Now()
	for pause := firstPause; ; pause = min(pause+firstPause, longestPause) {
		answers := f.Greet(ctx, f.self.Join)
		genesis, err := f.advance(ctx, answers)
		if genesis != nil || err != nil {
			return genesis, err
		}
		if time.Since(reported) > reportWaiting {
			reported = time.Now()
			f.logger.Info("waiting for the listed nodes to form a cluster", "silent", silent(f.self.Join, answers))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func silent(names []string, answers []*peerpb.HelloResponse) string {
	var missing []string
	for i, answer := range answers {
		if answer == nil {
			missing = append(missing, names[i])
		}
	}
	return strings.Join(missing, ",")
}

// checkFolder refuses a data folder that belongs to another cluster than the nodes around it.
func (f *Formation) checkFolder(ctx context.Context, genesis *peerpb.Layout) error {
	if genesis.ClusterName != f.self.ClusterName {
		return fmt.Errorf("the data folder %s belongs to the cluster %q, not %q: pass that --cluster-name, or use another folder",
			f.folder.Path(), genesis.ClusterName, f.self.ClusterName)
	}
	f.directory.SetLayout(genesis)
	var stranger error
	for i, answer := range f.Greet(ctx, f.self.Join) {
		switch greeting := answer.GetGreeting(); {
		case greeting.GetClusterId() == "" || greeting.NodeId == f.folder.Identity().NodeId:
		case greeting.ClusterId == genesis.ClusterId:
			return nil
		default:
			stranger = fmt.Errorf("the data folder %s belongs to another cluster (%s) than %s does (%s): use this node's own folder, or correct --join",
				f.folder.Path(), genesis.ClusterId, f.self.Join[i], greeting.ClusterId)
		}
	}
	return stranger
}

// advance acts on one round of answers. It returns neither a layout nor an error while it must wait.
func (f *Formation) advance(ctx context.Context, answers []*peerpb.HelloResponse) (*peerpb.Layout, error) {
	if len(answers) == 0 {
		return f.found(ctx, []string{f.self.PeerAddress}, []*peerpb.Greeting{f.greeting()})
	}
	var greetings []*peerpb.Greeting
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		if name := answer.Greeting.GetClusterName(); name != f.self.ClusterName {
			return nil, fmt.Errorf("%s has the cluster name %q, and this node %q: give all nodes the same --cluster-name",
				f.self.Join[i], name, f.self.ClusterName)
		}
		if answer.Genesis != nil {
			return f.accept(answer.Genesis)
		}
		greetings = append(greetings, answer.Greeting)
	}
	if len(greetings) < len(answers) {
		return nil, nil
	}
	self := f.folder.Identity().NodeId
	if !slices.ContainsFunc(greetings, func(g *peerpb.Greeting) bool { return g.NodeId == self }) {
		return nil, fmt.Errorf("this node (%s) is not in its --join list, which must name every node of a new cluster", f.self.PeerAddress)
	}
	if greetings[0].NodeId != self {
		return nil, nil
	}
	return f.found(ctx, f.self.Join, greetings)
}

func (f *Formation) found(ctx context.Context, names []string, greetings []*peerpb.Greeting) (*peerpb.Layout, error) {
	genesis := &peerpb.Layout{ClusterId: uuid.NewString(), ClusterName: f.self.ClusterName}
	for i, greeting := range greetings {
		if !slices.Equal(greeting.Join, f.self.Join) {
			return nil, fmt.Errorf("%s has another --join list (%s): give all nodes the same one", names[i], strings.Join(greeting.Join, ","))
		}
		if twin := ring.Member(genesis, greeting.NodeId); twin != nil {
			return nil, fmt.Errorf("%s and %s in --join are the same node, or share a copied data folder", twin.Name, names[i])
		}
		genesis.Members = append(genesis.Members, &peerpb.Member{
			Id: greeting.NodeId, Name: names[i], CqlAddress: greeting.CqlAddress,
			Datacenter: greeting.Datacenter, Rack: greeting.Rack,
		})
	}
	genesis.Ranges = ring.Found(genesis.Members)
	genesis.NextRangeId = ring.FirstRangeID + uint64(len(genesis.Ranges))
	genesis.Metadata = &peerpb.Range{Id: ring.MetadataID, Replicas: ring.IDs(genesis.Members), Target: ring.IDs(genesis.Members)}
	pledge := &peerpb.PledgeRequest{ClusterId: genesis.ClusterId}
	for _, name := range names[1:] {
		_, err := ask(ctx, f.directory, name, peerpb.MembershipServiceClient.Pledge, pledge)
		if err != nil {
			f.logger.Info("a listed node did not pledge itself; trying again", "node", name, "error", err)
			return nil, nil
		}
	}
	if _, err := f.Pledge(ctx, pledge); err != nil {
		return nil, err
	}
	return f.accept(genesis)
}

var errNotFounder = errors.New("the listed nodes have formed a cluster without this node, whose data folder is new: " +
	"start it on its original folder, as a formed cluster takes no new nodes")

func (f *Formation) accept(genesis *peerpb.Layout) (*peerpb.Layout, error) {
	err := f.folder.UpdateIdentity(func(identity *peerpb.Identity) error {
		if identity.PledgedClusterId != genesis.ClusterId || ring.Member(genesis, identity.NodeId) == nil {
			return errNotFounder
		}
		identity.Genesis = genesis
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.directory.SetLayout(genesis)
	return genesis, nil
}
