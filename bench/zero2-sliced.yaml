name: zero2-sliced
about: >
  zero2-5606, where each rank keeps only its own slice of each bucket, so no two ranks run the same program.
ranks: 1024
params: {buckets: 1000, slice: 1024, compute: 2ms, comm: 3ms}
streams: [reduction]
buffers:
  ipg: {size: slice * ranks, copies: 2, dtype: bf16}
  shard: {size: buckets * slice, dtype: bf16}
expect: safe
program:
  - index = 0
  - first, last = rank * slice, (rank + 1) * slice
  - for b in range(buckets):
      - kernel(f"backward{b}", writes=ipg[index], time=compute)
      - reduction.wait_stream(default)
      - default.wait_stream(reduction)
      - with reduction:
          - all_reduce(ipg[index], time=comm)
          - shard[b*slice:(b+1)*slice].copy_(ipg[index][first:last])
      - index = 1 - index
  - synchronize()
  - for b in range(buckets):
      - assert_sum(shard[b*slice:(b+1)*slice], [f"backward{b}"])
  - kernel("optimizer_step", reads=shard)
