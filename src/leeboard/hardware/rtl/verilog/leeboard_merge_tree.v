// What `leeboard_top_k` gives, clog2(ENTRIES) cycles later, from a tree of merges.
module leeboard_merge_tree #(
    parameter integer ENTRIES  = 2,
    parameter integer K        = 1,  // at most ENTRIES
    parameter integer BITS     = 8,
    parameter integer KEY_BITS = 4
) (
    input  wire                    clk,
    input  wire [ENTRIES*BITS-1:0] entries,
    output wire [      K*BITS-1:0] best
);
  localparam integer LEVELS = $clog2(ENTRIES);

  function integer kept(input integer depth, input integer index);
    begin
      kept = ENTRIES - (index << depth);
      if (kept > 1 << depth) kept = 1 << depth;
      if (kept > K) kept = K;
    end
  endfunction

  wire unused = &{clk, KEY_BITS};

  genvar d, n;
  generate
    for (d = 0; d <= LEVELS; d = d + 1) begin : level
      for (n = 0; n << d < ENTRIES; n = n + 1) begin : node
        wire [kept(d, n)*BITS-1:0] sorted;
        if (d == 0) begin : leaf
          assign sorted = entries[n*BITS+:BITS];
        end else begin : inner
          wire [kept(d, n)*BITS-1:0] both;
          reg  [kept(d, n)*BITS-1:0] held;
          assign sorted = held;
          always @(posedge clk) held <= both;
          if (kept(d - 1, 2 * n + 1) > 0) begin : paired
            leeboard_merge #(
                .FIRST(kept(d - 1, 2 * n)), .SECOND(kept(d - 1, 2 * n + 1)), .K(kept(d, n)),
                .BITS(BITS), .KEY_BITS(KEY_BITS)
            ) merge (
                .first(level[d-1].node[2*n].sorted), .second(level[d-1].node[2*n+1].sorted),
                .merged(both));
          end else begin : alone
            assign both = level[d-1].node[2*n].sorted;
          end
        end
      end
    end
  endgenerate

  assign best = level[LEVELS].node[0].sorted;
endmodule
