// a * b, CYCLES cycles later, with no `*` that synthesis could give to a DSP. b has at least as many
// bits as a. A small product is looked up; any other is a tree that adds a row for each bit of a.
module leeboard_lut_product #(
    parameter integer A_BITS    = 4,
    parameter [0:0]   A_SIGNED  = 1'b0,
    parameter [0:0]   A_BIPOLAR = 1'b0,
    parameter integer B_BITS    = 4,
    parameter [0:0]   B_SIGNED  = 1'b0,
    parameter [0:0]   B_BIPOLAR = 1'b0,
    parameter integer CYCLES    = 1
) (
    input  wire                     clk,
    input  wire [       A_BITS-1:0] a,
    input  wire [       B_BITS-1:0] b,
    output wire [A_BITS+B_BITS-1:0] product
);
  localparam integer BITS = A_BITS + B_BITS;
  localparam integer LEVELS = $clog2(A_BITS);

  function integer number(input integer code, input integer bits, input is_signed, input is_bipolar);
    number = is_bipolar ? 2 * code - 1
        : is_signed && 2 * code >= 1 << bits ? code - (1 << bits) : code;
  endfunction

  // A byte for each {a, b}.
  function [255:0] times_table(input integer pairs);
    integer code, tabulated;
    begin
      times_table = 0;
      for (code = pairs - 1; code >= 0; code = code - 1) begin
        tabulated = number(code >> B_BITS, A_BITS, A_SIGNED, A_BIPOLAR)
            * number(code % (1 << B_BITS), B_BITS, B_SIGNED, B_BIPOLAR);
        times_table = times_table << 8 | {224'b0, tabulated & 32'd255};
      end
    end
  endfunction

  genvar d, n;
  generate
    if (BITS <= 5) begin : looked_up
      localparam [255:0] WHOLE = times_table(1 << BITS);
      localparam [(8<<BITS)-1:0] TABLE = WHOLE[(8<<BITS)-1:0];
      wire [BITS-1:0] found = TABLE[{a, b, 3'b0}+:BITS];
      leeboard_delay #(.WIDTH(BITS), .CYCLES(CYCLES)) late (
          .clk(clk), .rst(1'b0), .data(found), .delayed(product));
    end else if (A_BITS == 1) begin : one_row
      wire [BITS-1:0] row = {B_SIGNED && b[B_BITS-1], b};
      wire negated = A_BIPOLAR ? !a[0] : A_SIGNED;
      wire [BITS-1:0] kept = A_BIPOLAR || a[0] ? row : 0;
      leeboard_delay #(.WIDTH(BITS), .CYCLES(CYCLES)) late (
          .clk(clk), .rst(1'b0), .data((kept ^ {BITS{negated}}) + {{B_BITS{1'b0}}, negated}),
          .delayed(product));
    end else begin : rows
      for (d = 0; d <= LEVELS; d = d + 1) begin : level
        for (n = 0; n << d < A_BITS; n = n + 1) begin : node
          // It is b times ROWS bits of a. The top one of a signed a is subtracted where it is joined.
          localparam integer ROWS = A_BITS - (n << d) < 1 << d ? A_BITS - (n << d) : 1 << d;
          localparam integer LOWER = 1 << d >> 1;
          wire [B_BITS+ROWS-1:0] part;

          if (d == 0) begin : row
            assign part = a[n] ? {B_SIGNED && b[B_BITS-1], b} : 0;
          end else begin : inner
            wire [B_BITS+ROWS-1:0] both;
            if (ROWS <= LOWER) begin : alone
              assign both = level[d-1].node[2*n].part;
            end else begin : paired
              wire [B_BITS+LOWER-1:0] low = level[d-1].node[2*n].part;
              wire [B_BITS+ROWS-LOWER-1:0] high = level[d-1].node[2*n+1].part;
              wire [B_BITS+ROWS-LOWER-1:0] above = {
                {ROWS - LOWER{B_SIGNED && low[B_BITS+LOWER-1]}}, low[LOWER+:B_BITS]
              };
              assign both = {
                A_SIGNED && (n << d) + LOWER == A_BITS - 1 ? above - high : above + high,
                low[LOWER-1:0]
              };
            end
            if (d * CYCLES % LEVELS < CYCLES) begin : registered
              reg [B_BITS+ROWS-1:0] held;
              assign part = held;
              always @(posedge clk) held <= both;
            end else begin : direct
              wire unused = clk;
              assign part = both;
            end
          end
        end
      end
      assign product = level[LEVELS].node[0].part;
    end
  endgenerate
endmodule
