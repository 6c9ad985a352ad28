// The K entries with the largest keys, largest first; among equals, the lower entry comes first.
// An entry's key is its top KEY_BITS.
module leeboard_top_k #(
    parameter integer ENTRIES  = 2,
    parameter integer K        = 1,
    parameter integer BITS     = 8,
    parameter integer KEY_BITS = 4
) (
    input  wire [ENTRIES*BITS-1:0] entries,
    output reg  [      K*BITS-1:0] best
);
  localparam integer RANK_BITS = $clog2(ENTRIES + 1);
  localparam integer KEY = BITS - KEY_BITS;

  reg [RANK_BITS-1:0] rank;
  reg ahead;
  integer e, other, k;

  // An entry's rank is the number of others that are ahead of it.
  always @* begin
    best = 0;
    for (e = 0; e < ENTRIES; e = e + 1) begin
      rank = 0;
      for (other = 0; other < ENTRIES; other = other + 1) begin
        if (other == e) ahead = 1'b0;
        else if (other < e) ahead = !(entries[other*BITS+KEY+:KEY_BITS] < entries[e*BITS+KEY+:KEY_BITS]);
        else ahead = entries[e*BITS+KEY+:KEY_BITS] < entries[other*BITS+KEY+:KEY_BITS];
        rank = rank + {{RANK_BITS - 1{1'b0}}, ahead};
      end
      for (k = 0; k < K; k = k + 1)
        best[k*BITS+:BITS] = best[k*BITS+:BITS]
            | (rank == k[RANK_BITS-1:0] ? entries[e*BITS+:BITS] : {BITS{1'b0}});
    end
  end
endmodule
