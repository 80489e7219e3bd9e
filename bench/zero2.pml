/* specs/zero/zero2-5606.yaml for SPIN. Define RANKS and BUCKETS; with NO_WAIT it is
 * zero2-before-5606.
 *
 * It asks less than the spec does, all in SPIN's favour. There are no hosts, since a host issues
 * all its work before it first blocks, and no byte ranges or sums. Each stream is a process. Waits
 * and collectives go through channels that are declared exclusive, which is what lets
 * partial-order reduction treat them as independent. */

bit in_use[2 * RANKS];

/* With its waits, neither stream gets more than two buckets ahead. */
chan filled[RANKS] = [2] of { bit };  /* reduction.wait_stream(default) */
chan reduced[RANKS] = [2] of { bit }; /* default.wait_stream(reduction) */
chan up[RANKS + 1] = [1] of { bit };
chan down[RANKS + 1] = [1] of { bit };

#define ipg in_use[2 * rank + bucket % 2]

/* Work holds its buffer from its start to its end. */
inline start() { d_step { assert(!ipg); ipg = 1 } }
inline finish() { ipg = 0 }

proctype default_stream(byte rank; chan to_reduction, from_reduction) {
  xs to_reduction;
  xr from_reduction;
  byte bucket;
  do
  :: bucket < BUCKETS ->
#ifdef INSTANT_BACKWARD
     assert(!ipg); /* enough for two streams: some interleaving puts it inside the other's work */
#else
     start(); /* backward */
     finish();
#endif
     to_reduction ! 1;
#ifndef NO_WAIT
     if
     :: bucket > 0 -> from_reduction ? _
     :: else
     fi;
#endif
     bucket++
  :: else -> break
  od
}

proctype reduction_stream(byte rank; chan from_default, to_default;
                          chan from_below, to_above, from_above, to_below) {
  xr from_default, from_below, from_above;
  xs to_default, to_above, to_below;
  byte bucket;
  do
  :: bucket < BUCKETS ->
     from_default ? _;
     start(); /* all_reduce, and then copy_, which follows it on the same buffer */
     /* A token goes up the ranks and back, so no rank ends before every rank has started. */
     if
     :: rank > 0 -> from_below ? _
     :: else
     fi;
     if
     :: rank < RANKS - 1 -> to_above ! 1; from_above ? _
     :: else
     fi;
     if
     :: rank > 0 -> to_below ! 1
     :: else
     fi;
     finish();
#ifndef NO_WAIT
     to_default ! 1;
#endif
     bucket++
  :: else -> break
  od
}

init {
  byte rank;
  atomic {
    for (rank : 0 .. RANKS - 1) {
      run default_stream(rank, filled[rank], reduced[rank]);
      run reduction_stream(rank, filled[rank], reduced[rank],
                           up[rank], up[rank + 1], down[rank + 1], down[rank])
    }
  }
}
