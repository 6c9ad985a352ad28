// Each lane's value as a two's complement number of OUT_BITS, extended or cut.
module leeboard_resize #(
    parameter integer LANES    = 1,
    parameter integer IN_BITS  = 4,
    parameter [0:0]   SIGNED   = 1'b0,
    parameter [0:0]   BIPOLAR  = 1'b0,
    parameter integer OUT_BITS = 8
) (
    input  wire [ LANES*IN_BITS-1:0] codes,
    output wire [LANES*OUT_BITS-1:0] values
);
  genvar l;
  generate
    if (IN_BITS == OUT_BITS && !BIPOLAR) begin : same
      assign values = codes;
    end else begin : resized
      for (l = 0; l < LANES; l = l + 1) begin : lane
        wire [IN_BITS-1:0] code = codes[l*IN_BITS+:IN_BITS];
        wire negative = BIPOLAR ? !code[0] : SIGNED && code[IN_BITS-1];
        wire [OUT_BITS+IN_BITS-1:0] extended = {{OUT_BITS{negative}}, code | {IN_BITS{BIPOLAR}}};
        wire unused = &extended[OUT_BITS+:IN_BITS];
        assign values[l*OUT_BITS+:OUT_BITS] = extended[OUT_BITS-1:0];
      end
    end
  endgenerate
endmodule
