// Package formation makes nodes with the same --join list into one cluster, whatever order they start in, and takes
// later ones to a member for admission.
//
//  1. Only the first node on the list founds a cluster.
//  2. It does so only once every listed node has said that it is empty and has durably pledged itself.
//  3. A node is a founder only of the cluster that it last pledged itself to.
//  4. A node that finds a member on its list joins that member's cluster.
//
// So two wiped nodes never found a second cluster beside a survivor.
package formation

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/node/folder"
	"flotilla/node/peers"
	"flotilla/node/ring"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 250 * time.Millisecond
	// Members dial a missing peer about every 100 ms.
	listenForPeers = 300 * time.Millisecond
	reportWaiting  = 5 * time.Second
)

// Formation is one node's part in forming a cluster. It also answers the other nodes' greetings.
type Formation struct {
	peerpb.UnimplementedMembershipServiceServer
	self      *peerpb.Greeting
	folder    *folder.Folder
	directory *peers.Directory
	admit     Admitter
	logger    *slog.Logger

	// betterInformed is the address of the last caller with a later layout. All that this node knows may have left.
	betterInformed atomic.Pointer[string]
	// Join sets these: this node's entry in the --join list, if any, and why it last had to wait.
	listed, obstacle string
}

// New returns the formation of the node that self describes, ids aside.
func New(self *peerpb.Greeting, folder *folder.Folder, directory *peers.Directory, admit Admitter, logger *slog.Logger) *Formation {
	return &Formation{self: self, folder: folder, directory: directory, admit: admit, logger: logger}
}

// Join returns the layout in which this node became a member. A new node waits to found a cluster or be admitted.
func (f *Formation) Join(ctx context.Context) (*peerpb.Layout, error) {
	if genesis := f.folder.Identity().Genesis; genesis != nil {
		return genesis, f.checkFolder(ctx, genesis)
	}
	reported := time.Now()
	for delay := firstPause; ; delay = min(delay+firstPause, longestPause) {
		answers := f.Greet(ctx, f.self.Join)
		f.findSelf(answers)
		genesis, err := f.advance(ctx, answers)
		if genesis != nil || err != nil {
			return genesis, err
		}
		if time.Since(reported) > reportWaiting {
			reported = time.Now()
			f.logger.Info("waiting to join a cluster", "because", f.obstacle, "silent", silent(f.self.Join, answers))
		}
		if !pause.For(ctx, delay) {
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

// checkFolder refuses a data folder that belongs to another cluster than the nodes around it, or to a former member.
func (f *Formation) checkFolder(ctx context.Context, genesis *peerpb.Layout) error {
	if genesis.ClusterName != f.self.ClusterName {
		return fmt.Errorf("the data folder %s belongs to the cluster %q, not %q: pass that --cluster-name, or use another folder",
			f.folder.Path(), genesis.ClusterName, f.self.ClusterName)
	}
	f.directory.SetLayout(genesis)
	answers := f.GreetAll(ctx)
	f.findSelf(answers)
	if err := f.CheckStanding(); err != nil {
		return err
	}
	var stranger error
	for i, answer := range answers[:len(f.self.Join)] {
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
		return f.foundAlone(ctx)
	}
	identity := f.folder.Identity()
	f.obstacle = "a cluster forms once every node in --join answers and has that list"
	var greetings []*peerpb.Greeting
	for i, answer := range answers {
		if answer == nil {
			continue
		}
		if name := answer.Greeting.GetClusterName(); name != f.self.ClusterName {
			return nil, fmt.Errorf("%s has the cluster name %q, and this node %q: give all nodes the same --cluster-name",
				f.self.Join[i], name, f.self.ClusterName)
		}
		if answer.Genesis != nil && answer.Genesis.ClusterId == identity.PledgedClusterId {
			return f.accept(answer.Genesis)
		}
		if answer.Greeting.ClusterId == "" {
			greetings = append(greetings, answer.Greeting)
		} else if layout, err := f.apply(ctx, f.self.Join[i]); layout != nil || err != nil {
			return layout, err
		}
	}
	if len(greetings) < len(answers) || greetings[0].NodeId != identity.NodeId {
		return nil, nil
	}
	return f.found(ctx, f.self.Join, greetings)
}

// foundAlone first listens for former peers: the node that a cluster grew from may never have been given a list.
func (f *Formation) foundAlone(ctx context.Context) (*peerpb.Layout, error) {
	if f.folder.Identity().Decommissioned {
		return nil, fmt.Errorf("the node in %s was decommissioned: pass --join to join a cluster again, or empty the folder to found one", f.folder.Path())
	}
	if time.Sleep(listenForPeers); f.directory.Called() {
		return nil, fmt.Errorf("a running cluster knows %s as one of its nodes, and the data folder is new: pass --join to replace that node", f.self.PeerAddress)
	}
	return f.found(ctx, []string{f.self.PeerAddress}, []*peerpb.Greeting{f.greeting()})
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
		genesis.Members = append(genesis.Members, memberOf(greeting, names[i]))
	}
	genesis.Format = ring.CommonFormat(genesis.Members)
	genesis.Ranges = ring.Found(genesis.Members)
	genesis.NextRangeId = ring.FirstRangeID + uint64(len(genesis.Ranges))
	genesis.Metadata = &peerpb.Range{Id: ring.MetadataID, Replicas: ring.IDs(genesis.Members), Target: ring.IDs(genesis.Members)}
	pledge := &peerpb.PledgeRequest{ClusterId: genesis.ClusterId}
	for _, name := range names[1:] {
		_, err := ask(ctx, f.directory, name, answerTimeout, peerpb.MembershipServiceClient.Pledge, pledge)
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

func (f *Formation) accept(genesis *peerpb.Layout) (*peerpb.Layout, error) {
	err := f.folder.UpdateIdentity(func(identity *peerpb.Identity) error {
		identity.Genesis, identity.Decommissioned = genesis, false
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.directory.SetLayout(genesis)
	return genesis, nil
}
