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
  localparam integer COUNT_BITS = $clog2(SLOTS + 1);
  localparam integer ADDRESS_BITS = SLOTS > 1 ? $clog2(SLOTS) : 1;

  reg [WIDTH-1:0] slots[0:SLOTS-1];
  reg [COUNT_BITS-1:0] reserved, filled;
  wire [ADDRESS_BITS-1:0] head, tail;
  wire pop = out_valid && out_ready;

  assign room = reserved != SLOTS[COUNT_BITS-1:0];
  assign out_valid = filled != 0;
  assign out_data = slots[head];
  assign busy = reserved != filled;

  leeboard_pointer #(.WORDS(SLOTS)) writer (.clk(clk), .rst(rst), .step(push), .address(tail));
  leeboard_pointer #(.WORDS(SLOTS)) reader (.clk(clk), .rst(rst), .step(pop), .address(head));

  always @(posedge clk) if (push) slots[tail] <= result;

  always @(posedge clk)
    if (rst) begin
      reserved <= 0;
      filled   <= 0;
    end else begin
      if (reserve != pop) reserved <= pop ? reserved - 1'b1 : reserved + 1'b1;
      if (push != pop) filled <= pop ? filled - 1'b1 : filled + 1'b1;
    end
endmodule
