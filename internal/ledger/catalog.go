package ledger

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/x/jobkit/internal/store"
)

// Catalog is all that one build declares. It is stored once, however many peers run that build.
type Catalog struct {
	Hash string `json:"-"`
	// Jobs gives each job's position in Specs, since many jobs have the same.
	Jobs  map[string]int `json:"jobs"`
	Specs []string       `json:"specs"`

	packed string
}

// NewCatalog takes the encoded Spec of each job.
func NewCatalog(specs map[string]string) (*Catalog, error) {
	c := &Catalog{Jobs: make(map[string]int, len(specs)), Specs: slices.Compact(slices.Sorted(maps.Values(specs)))}
	for name, spec := range specs {
		c.Jobs[name], _ = slices.BinarySearch(c.Specs, spec)
	}
	var packed bytes.Buffer
	plain, jsonErr := json.Marshal(c)
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // fails only for an unknown level
	_, zipErr := zip.Write(plain)
	err := errors.Join(jsonErr, zipErr, zip.Close())
	sum := sha256.Sum256(plain)
	c.Hash, c.packed = hex.EncodeToString(sum[:12]), packed.String()
	return c, err
}

// Spec returns the encoded Spec of a job.
func (c *Catalog) Spec(job string) (string, bool) {
	if i, ok := c.Jobs[job]; ok && i >= 0 && i < len(c.Specs) {
		return c.Specs[i], true
	}
	return "", false
}

// LoadCatalog returns nil for a catalog that is absent or unreadable.
func (l *Ledger) LoadCatalog(ctx context.Context, hash string) (*Catalog, error) {
	records, err := l.get(ctx, catalogTable, []string{hash})
	if err != nil {
		return nil, err
	}
	c := &Catalog{Hash: hash}
	if zip, err := gzip.NewReader(strings.NewReader(records[0])); err != nil || json.NewDecoder(zip).Decode(c) != nil {
		c = nil
	}
	return c, nil
}

// Publish stores a catalog, and returns the app's epoch: a random name that
// changes only when its data is lost. seen is the epoch that the caller knew, or "".
func (l *Ledger) Publish(ctx context.Context, c *Catalog, seen string) (epoch string, err error) {
	for {
		values, err := l.read(ctx, func(b *store.Batch) {
			b.Get(store.Meta, epochField)
			b.All(appearedTable)
		})
		if err != nil {
			return "", err
		}
		var b store.Batch
		now, stored, appeared := l.Clock.Now().UnixMilli(), values[0][0], numbers(values[1])
		epoch = cmp.Or(stored, rand.Text())
		b.Expect(store.Meta, epochField, stored)
		b.Put(store.Meta, epochField, epoch)
		if seen != "" && seen != epoch {
			b.Put(store.Meta, lostField, strconv.FormatInt(now, 10))
		}
		if appeared[c.Hash] == 0 {
			for _, other := range appeared {
				now = max(now, other+1)
			}
			b.Expect(appearedTable, c.Hash, "")
			b.Put(appearedTable, c.Hash, strconv.FormatInt(now, 10))
			b.Put(catalogTable, c.Hash, c.packed)
		}
		if reply, err := l.Do(ctx, &b); err != nil || reply.Status == store.Applied {
			return epoch, err
		}
	}
}

// numbers reads fields that are each followed by a decimal value.
func numbers(pairs []string) map[string]int64 {
	found := make(map[string]int64, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		found[pair[0]] = max(number(pair[1]), 1)
	}
	return found
}

// number reads a counter or a time, which is 0 while absent.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func texts(pairs []string) map[string]string {
	found := make(map[string]string, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		found[pair[0]] = pair[1]
	}
	return found
}

// spareCatalogs is how many unused catalogs are kept, so that an old replica that restarts does not count as new.
const spareCatalogs = 8

// DropCatalogs removes the oldest catalogs that no peer uses.
func DropCatalogs(b *store.Batch, appeared map[string]int64, used func(hash string) bool) {
	unused := slices.DeleteFunc(slices.Collect(maps.Keys(appeared)), used)
	slices.SortFunc(unused, func(x, y string) int { return cmp.Compare(appeared[y], appeared[x]) })
	for _, hash := range unused[min(spareCatalogs, len(unused)):] {
		b.Delete(appearedTable, hash)
		b.Delete(catalogTable, hash)
	}
}
