// Regroups beats of IN_UNITS units into beats of OUT_UNITS, through a shift register that is just
// long enough for the narrower side never to idle.
module leeboard_width_converter #(
    parameter integer UNIT_BITS = 4,
    parameter integer IN_UNITS  = 2,
    parameter integer OUT_UNITS = 3
) (
    input  wire                           clk,
    input  wire                           rst,
    input  wire [ IN_UNITS*UNIT_BITS-1:0] in_data,
    input  wire                           in_valid,
    output wire                           in_ready,
    output wire [OUT_UNITS*UNIT_BITS-1:0] out_data,
    output wire                           out_valid,
    input  wire                           out_ready,
    output wire                           busy
);
  localparam integer UNITS = IN_UNITS + OUT_UNITS + (IN_UNITS < OUT_UNITS ? IN_UNITS : OUT_UNITS) - 1;
  localparam integer LAST_PLACE = UNITS - IN_UNITS;
  localparam integer COUNT_BITS = $clog2(UNITS + 1);
  localparam integer IN_WIDTH = IN_UNITS * UNIT_BITS;
  localparam integer OUT_WIDTH = OUT_UNITS * UNIT_BITS;
  localparam integer REST = UNITS * UNIT_BITS - OUT_WIDTH;

  reg [UNITS*UNIT_BITS-1:0] held;
  reg [COUNT_BITS-1:0] count;
  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;
  wire [COUNT_BITS-1:0] kept = pop ? count - OUT_UNITS[COUNT_BITS-1:0] : count;

  assign in_ready = count <= LAST_PLACE[COUNT_BITS-1:0];
  assign out_valid = count >= OUT_UNITS[COUNT_BITS-1:0];
  assign out_data = held[OUT_WIDTH-1:0];
  assign busy = 1'b0;

  integer place;
  always @(posedge clk) begin
    if (pop) held[REST-1:0] <= held[OUT_WIDTH+:REST];
    if (push)
      for (place = 0; place <= LAST_PLACE; place = place + 1)
        if (kept == place[COUNT_BITS-1:0]) held[place*UNIT_BITS+:IN_WIDTH] <= in_data;
  end

  always @(posedge clk)
    if (rst) count <= 0;
    else count <= push ? kept + IN_UNITS[COUNT_BITS-1:0] : kept;
endmodule
