package doctor

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// migrations names the slots that are not wholly on their owner.
type migrations struct {
	// open slots are marked as migrating or importing on some node.
	open []string
	// stranded slots have keys on another node, to which no client is redirected. This follows a failover during
	// a migration: Redis does not replicate the migrating mark, so the new primary believes that it holds the whole slot.
	stranded []string
	// holders gives, for a slot, the address of a node that has keys of it without owning it.
	holders map[string]string
}

// slotView is what one primary says of itself.
type slotView struct {
	owned                [session.MaxPartitions]bool
	migrating, importing []string
}

// In CLUSTER NODES, the line of the node asked ends with its slots, such as 0-99 or 100, and then
// its open ones, as [slot->-target] or [slot-<-source].
var (
	ownSlots  = regexp.MustCompile(`(?m)^\S+ \S+ myself.* connected(.*)$`)
	slotRange = regexp.MustCompile(` (\d+)(?:-(\d+))?`)
	openSlot  = regexp.MustCompile(`\[(\d+)-([<>])-`)
)

func readSlotView(ctx context.Context, n node) (*slotView, error) {
	text, err := n.Client.ClusterNodes(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("CLUSTER NODES on %s: %w", n.Addr, err)
	}
	line := ownSlots.FindStringSubmatch(text)
	if line == nil {
		return nil, fmt.Errorf("CLUSTER NODES on %s does not list that node itself", n.Addr)
	}
	view := &slotView{}
	for _, match := range slotRange.FindAllStringSubmatch(line[1], -1) {
		first, _ := strconv.Atoi(match[1])
		last, _ := strconv.Atoi(match[2]) // 0 for a single slot
		for slot := first; slot <= max(first, last) && slot < len(view.owned); slot++ {
			view.owned[slot] = true
		}
	}
	for _, match := range openSlot.FindAllStringSubmatch(line[1], -1) {
		if match[2] == ">" {
			view.migrating = append(view.migrating, match[1])
		} else {
			view.importing = append(view.importing, match[1])
		}
	}
	return view, nil
}

// foreignSlots returns the slots of which a primary holds keys without owning them.
func foreignSlots(ctx context.Context, n node, view *slotView) (slots []string, err error) {
	pipeline, counts := n.Client.Pipeline(), map[int]*redis.IntCmd{}
	for slot, owned := range view.owned {
		if !owned {
			counts[slot] = pipeline.ClusterCountKeysInSlot(ctx, slot)
		}
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		return nil, fmt.Errorf("CLUSTER COUNTKEYSINSLOT on %s: %w", n.Addr, err)
	}
	for slot, count := range counts {
		if count.Val() > 0 {
			slots = append(slots, strconv.Itoa(slot))
		}
	}
	return slots, nil
}

// readMigrations asks every primary. Beside an error it returns what it could still learn.
func (e *examination) readMigrations(ctx context.Context) (found migrations, err error) {
	var migrating, imported []string
	found.holders = map[string]string{}
	for _, n := range e.nodes {
		if !n.Primary {
			continue
		}
		view, viewErr := readSlotView(ctx, n)
		if viewErr != nil {
			return migrations{}, viewErr
		}
		foreign, countErr := foreignSlots(ctx, n, view)
		if countErr != nil { // without a count, any import may have brought keys
			foreign = view.importing
			err = cmp.Or(err, countErr)
		}
		for _, slot := range foreign {
			found.holders[slot] = n.Addr
		}
		migrating = append(migrating, view.migrating...)
		imported = append(imported, common(foreign, view.importing)...)
		found.open = slices.Concat(found.open, view.migrating, view.importing)
		found.stranded = append(found.stranded, without(foreign, view.importing)...)
	}
	found.stranded = append(found.stranded, without(imported, migrating)...)
	return found, err
}

// common returns the slots that are in both lists, sorted and once each.
func common(a, b []string) []string {
	both := slices.DeleteFunc(slices.Clone(a), func(slot string) bool { return !slices.Contains(b, slot) })
	slices.Sort(both)
	return slices.Compact(both)
}

func without(slots, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(slots), func(slot string) bool { return slices.Contains(unwanted, slot) })
}
