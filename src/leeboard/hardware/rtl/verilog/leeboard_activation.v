// From sums to levels: by a requantiser if there are MULTIPLIER_BITS, and otherwise by thresholds.
module leeboard_activation #(
    parameter integer LANES           = 1,
    parameter integer FOLDS           = 1,  // beats until the constants repeat
    parameter integer IN_BITS         = 8,
    parameter [0:0]   IN_SIGNED       = 1'b0,
    parameter [0:0]   IN_FLOAT        = 1'b0,
    parameter integer OUT_BITS        = 2,
    parameter [0:0]   OUT_SIGNED      = 1'b0,
    parameter integer BIAS            = 0,
    parameter integer MULTIPLIER_BITS = 0,
    parameter [0:0]   POWERS_OF_TWO   = 1'b0,
    parameter integer ADDEND_BITS     = 0,
    parameter integer SHIFT           = 0,
    parameter integer CARRIES         = 0,
    parameter integer PIPELINING      = 1,  // 0: shallow, 1: standard, 2: deep
    parameter         RAM_STYLE       = "auto",
    parameter         FILES           = ""
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      in_valid,
    input  wire [ LANES*IN_BITS-1:0] in_data,
    output wire                      out_valid,
    output wire [LANES*OUT_BITS-1:0] out_data
);
  generate
    if (MULTIPLIER_BITS > 0) begin : multiplied
      wire unused = IN_FLOAT;
      leeboard_requantiser #(
          .LANES(LANES), .FOLDS(FOLDS), .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED),
          .OUT_BITS(OUT_BITS), .OUT_SIGNED(OUT_SIGNED), .BIAS(BIAS), .SHIFT(SHIFT),
          .CARRIES(CARRIES), .MULTIPLIER_BITS(MULTIPLIER_BITS), .ADDEND_BITS(ADDEND_BITS),
          .POWERS_OF_TWO(POWERS_OF_TWO), .PIPELINING(PIPELINING), .RAM_STYLE(RAM_STYLE), .FILES(FILES)
      ) requantiser (
          .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(in_data), .out_valid(out_valid),
          .out_data(out_data));
    end else begin : searched
      wire unused = &{OUT_SIGNED, ADDEND_BITS, SHIFT, CARRIES, POWERS_OF_TWO};
      leeboard_threshold_search #(
          .LANES(LANES), .FOLDS(FOLDS), .IN_BITS(IN_BITS), .IN_SIGNED(IN_SIGNED),
          .IN_FLOAT(IN_FLOAT), .OUT_BITS(OUT_BITS), .BIAS(BIAS), .RAM_STYLE(RAM_STYLE),
          .PIPELINING(PIPELINING), .FILES(FILES)
      ) search (
          .clk(clk), .rst(rst), .in_valid(in_valid), .in_data(in_data), .out_valid(out_valid),
          .out_data(out_data));
    end
  endgenerate
endmodule
