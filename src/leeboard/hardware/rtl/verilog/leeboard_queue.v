// The end of a pipeline that never stalls. A result reserves its slot when it is started, so there
// is room for it when it is pushed. `room` and `out_valid` depend on registers alone.
module leeboard_queue #(
    parameter integer WIDTH = 8,
    parameter integer SLOTS = 2
) (
    input  wire             clk,
    input  wire             rst,
    output wire             room,
    input  wire             reserve,
    input  wire             push,
    input  wire [WIDTH-1:0] result,
    output wire [WIDTH-1:0] out_data,
    output wire             out_valid,
    input  wire             out_ready,
    output wire             busy        // a result is on its way
);
  localparam integer COUNT_BITS = $clog2(SLOTS) + 1;
  localparam integer ADDRESS_BITS = SLOTS > 1 ? $clog2(SLOTS) : 1;

  reg [WIDTH-1:0] slots[0:SLOTS-1];
  // Both count below zero, so that `room` and `out_valid` are their signs, with no comparator.
  reg [COUNT_BITS-1:0] minus_free, minus_filled;
  wire [ADDRESS_BITS-1:0] head, tail;
  wire pop = out_valid && out_ready;

  assign room = minus_free[COUNT_BITS-1];
  assign out_valid = minus_filled[COUNT_BITS-1];
  assign out_data = slots[head];
  assign busy = minus_free + minus_filled != -SLOTS[COUNT_BITS-1:0];

  leeboard_pointer #(.WORDS(SLOTS)) writer (.clk(clk), .rst(rst), .step(push), .address(tail));
  leeboard_pointer #(.WORDS(SLOTS)) reader (.clk(clk), .rst(rst), .step(pop), .address(head));

  always @(posedge clk) if (push) slots[tail] <= result;

  always @(posedge clk)
    if (rst) begin
      minus_free   <= -SLOTS[COUNT_BITS-1:0];
      minus_filled <= 0;
    end else begin
      if (reserve != pop) minus_free <= pop ? minus_free - 1'b1 : minus_free + 1'b1;
      if (push != pop) minus_filled <= pop ? minus_filled + 1'b1 : minus_filled - 1'b1;
    end
endmodule
