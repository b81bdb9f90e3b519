package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/pause"
	"flotilla/api/peerpb"
	"flotilla/cql/schema"
	"flotilla/node/ring"
	"flotilla/raftgroup"
)

// A revived replica elects itself and applies its log in this time, or the command fails and may be run again.
const revivalTimeout = time.Minute

// Recover revives each group that has lost its majority from its latest surviving replica. Every step can be repeated,
// so after a crash the command is simply run again.
func (s adminService) Recover(request *flotillav1.RecoverRequest, stream grpc.ServerStreamingServer[flotillav1.RecoverResponse]) error {
	n, ctx := s.node, stream.Context()
	survivors, lost, err := n.findSurvivors(ctx, request.LostHostIds)
	if err != nil {
		return err
	}
	rescues := survivors.Rescues()
	if len(rescues) == 0 {
		return refusal("every range, and the metadata, still has a majority, so nothing needs recovering: remove a dead node with flotilla removenode")
	}
	if !request.AcceptDataLoss {
		return refusal("%s. Recovery keeps what the surviving replicas have, and loses the acknowledged writes that had not reached them. "+
			"If the lost nodes can never come back, pass --accept-data-loss", describeRescues(rescues))
	}
	response := new(flotillav1.RecoverResponse)
	// A revived log may hold a split, whose new range has the lost nodes as its voters too.
	for revived := true; revived; rescues = survivors.Rescues() {
		if revived, err = n.rescueAll(ctx, rescues, lost, response, stream); err != nil {
			return err
		}
		if survivors, _, err = n.findSurvivors(ctx, lost); err != nil {
			return err
		}
	}
	return stream.Send(response)
}

func describeRescues(rescues []ring.Rescue) string {
	var metadata, hopeless string
	if rescues[0].Group == ring.MetadataID {
		metadata, rescues = "the metadata and ", rescues[1:]
	}
	if gone := slices.DeleteFunc(slices.Clone(rescues), func(r ring.Rescue) bool { return r.Node != "" }); len(gone) > 0 {
		hopeless = fmt.Sprintf(", and %d of those have no replica left", len(gone))
	}
	return fmt.Sprintf("%s%d ranges have no majority%s", metadata, len(rescues), hopeless)
}

// findSurvivors insists that the operator has named exactly the members that do not answer: one that is merely
// away could hold later writes, or go on as a cluster of its own.
func (n *Node) findSurvivors(ctx context.Context, named []string) (survivors ring.Survivors, lost []string, err error) {
	survivors = survey(ctx, n, n.remains(), func(ctx context.Context, peer peerpb.NodeServiceClient) (*peerpb.RemainsResponse, error) {
		return peer.Remains(ctx, new(peerpb.RemainsRequest))
	})
	var unnamed []string
	for _, member := range survivors.Layout().Members {
		namesIt := func(id string) bool { return strings.EqualFold(id, member.Id) }
		switch answers, isNamed := survivors[member.Id] != nil, slices.ContainsFunc(named, namesIt); {
		case answers && isNamed:
			return nil, nil, refusal("node %s (%s) is up: name only nodes that are lost for good", member.Id, member.Name)
		case answers:
		case isNamed || member.State == ring.Expelled:
			lost = append(lost, member.Id)
		default:
			unnamed = append(unnamed, fmt.Sprintf("%s (%s)", member.Id, member.Name))
		}
	}
	if len(unnamed) > 0 {
		return nil, nil, refusal("no answer from %s: bring each back or, if it is lost for good, name its host id", strings.Join(unnamed, ", "))
	}
	return survivors, lost, nil
}

// rescueAll revives the metadata, then shuts the lost nodes out, and only then revives ranges.
func (n *Node) rescueAll(ctx context.Context, rescues []ring.Rescue, lost []string, response *flotillav1.RecoverResponse,
	stream grpc.ServerStreamingServer[flotillav1.RecoverResponse],
) (revived bool, err error) {
	if len(rescues) == 0 {
		response.LostRanges = nil
		return false, nil
	}
	if rescues[0].Group == ring.MetadataID {
		_ = stream.Send(&flotillav1.RecoverResponse{Progress: &flotillav1.Progress{Step: "Recovering the metadata"}}) // a broken stream ends ctx
		if err := n.rescue(ctx, rescues[0]); err != nil {
			return false, err
		}
		response.Metadata, rescues = true, rescues[1:]
	}
	if err := n.expel(ctx, lost); err != nil {
		return false, err
	}
	if err := n.skipLostIDs(ctx); err != nil {
		return false, refusal("cannot set aside the ids that the lost nodes may have used: %v; run the command again", err)
	}
	response.LostRanges = nil
	for i, rescue := range rescues {
		_ = stream.Send(&flotillav1.RecoverResponse{Progress: &flotillav1.Progress{Step: "Recovering ranges", Done: int64(i), Total: int64(len(rescues))}})
		if rescue.Node == "" {
			response.LostRanges = append(response.LostRanges, rescue.Group)
			continue
		}
		if err := n.rescue(ctx, rescue); err != nil {
			return false, err
		}
		response.Ranges, revived = append(response.Ranges, rescue.Group), true
	}
	return revived, nil
}

// expel outwaits this node's way back into a metadata group that was revived on another.
func (n *Node) expel(ctx context.Context, lost []string) error {
	ctx, cancel := context.WithTimeout(ctx, revivalTimeout)
	defer cancel()
	for {
		_, err := n.changeLayout(ctx, func(layout *peerpb.Layout) error {
			ring.Expel(layout, lost)
			return nil
		})
		if err == nil {
			return nil
		}
		if !pause.For(ctx, progressPoll) {
			return refusal("cannot shut the lost nodes out: %v; run the command again", err)
		}
	}
}

// skipLostIDs is for revived metadata that lacks changes which a surviving range has. A new range, table or column
// under one of their ids would take over its rows, and the range would ignore a schema of a version that it has seen.
func (n *Node) skipLostIDs(ctx context.Context) error {
	// Far more than a replica that kept its ranges up to date can have missed. Each column id costs a little memory.
	const ranges, tables, columns = 1000, 1000, 50
	_, err := n.changeLayout(ctx, func(layout *peerpb.Layout) error {
		layout.NextRangeId += ranges
		return nil
	})
	if err != nil {
		return err
	}
	_, _, err = n.commitSchema(ctx, func(catalog *schema.Catalog) (*schema.Catalog, error) {
		delta := catalog.NewDelta()
		delta.To, delta.LastTableID = delta.To+ring.Leap, delta.LastTableID+tables
		for _, table := range catalog.Tables() {
			renewed := *table
			renewed.NextColumnID += columns
			delta.PutTable(renewed)
		}
		return catalog.Apply(delta)
	})
	return err
}

func (n *Node) rescue(ctx context.Context, rescue ring.Rescue) (err error) {
	if rescue.Node == string(n.self) {
		err = n.revive(ctx, rescue.Group, rescue.Term)
	} else if peer := n.peer(raftgroup.NodeID(rescue.Node)); peer == nil {
		err = errOutOfReach
	} else {
		_, err = peer.Revive(ctx, &peerpb.ReviveRequest{Group: rescue.Group, Term: rescue.Term})
	}
	if err != nil {
		return refusal("cannot revive group %d on node %q: %s; run the command again", rescue.Group, rescue.Node, status.Convert(err).Message())
	}
	return nil
}

// revive returns once the group serves again, and has published what its log held.
func (n *Node) revive(ctx context.Context, id, term uint64) error {
	group := n.group(id)
	if group == nil {
		return fmt.Errorf("the node has no replica of group %d", id)
	}
	if err := group.Revive(term); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, revivalTimeout)
	defer cancel()
	for ring.Group(n.Layout(), id).GetTerm() < term {
		if !pause.For(ctx, metadataRetry) {
			return ctx.Err()
		}
	}
	return nil
}

func (n *Node) remains() *peerpb.RemainsResponse {
	remains := &peerpb.RemainsResponse{Layout: n.Layout(), Groups: map[uint64]*peerpb.Remnant{}}
	for _, r := range ring.Groups(remains.Layout) {
		group := n.group(r.Id)
		if group == nil {
			continue
		}
		state := group.Status()
		remnant := &peerpb.Remnant{Term: state.Term, Rebuilding: state.Rebuilding, Leads: group.LeadingTerm() != 0}
		remnant.LastTerm, remnant.LastIndex = group.LogEnd()
		for _, member := range state.Members {
			if member.Voter {
				remnant.Voters = append(remnant.Voters, string(member.ID))
			}
		}
		remains.Groups[r.Id] = remnant
	}
	return remains
}

func (s nodeService) Remains(context.Context, *peerpb.RemainsRequest) (*peerpb.RemainsResponse, error) {
	return s.node.remains(), nil
}

func (s nodeService) Revive(ctx context.Context, request *peerpb.ReviveRequest) (*peerpb.ReviveResponse, error) {
	return &peerpb.ReviveResponse{}, s.node.revive(ctx, request.Group, request.Term)
}
